#pragma once

#define HIGHWATER_VERSION "0.2.0"
