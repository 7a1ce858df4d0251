#pragma once

#define HIGHWATER_VERSION "0.1.0"
