/* Parsers for the values of GNU parallel's flags. */
#pragma once

#include "cli/settings.h"

/* Text with escapes such as \t. The result is in value->all, and \0 alone gives "". */
setting_parser value_escaped, value_delimiter;

/* A bare number is bytes. k, m and g are powers of 1000, and K, M and G are powers of 1024. */
setting_parser value_parallel_size;

/* The niceness is stored plus NICENESS_OFFSET. */
#define NICENESS_OFFSET 20
setting_parser value_niceness;

/* 0 is stored as a number of tries that is never reached. */
setting_parser value_retries;

setting_parser value_placeholder, value_header;

/* These refuse a flag that GNU parallel has, each with its own reason. */
setting_parser value_refuse_remote, value_refuse_sql, value_refuse_perl, value_refuse_other;
setting_parser value_refuse_parset;
