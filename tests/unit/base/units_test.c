#include "base/units.h"

#include <locale.h>

#include "base/text.h"
#include "test.h"

static uint64_t size(const char *text)
{
	uint64_t bytes = 1;

	assert_null(units_parse_size(text, &bytes));
	return bytes;
}

static uint64_t duration(const char *text)
{
	uint64_t ns = 1;

	assert_null(units_parse_duration(text, &ns));
	return ns;
}

TEST(sizes_are_powers_of_1024_in_any_spelling)
{
	assert_int_equal(size("512M"), 512 * MIB);
	assert_int_equal(size("1.5G"), 1536 * MIB);
	assert_int_equal(size("1.5GB"), 1536 * MIB);
	assert_int_equal(size("2gb"), 2 * GIB);
	assert_int_equal(size(" 4 GiB\r"), 4 * GIB);
	assert_int_equal(size("10 GB"), 10 * GIB);
	assert_int_equal(size("3Ki"), 3 * KIB);
	assert_int_equal(size("100b"), 100);
	assert_int_equal(size("0"), 0);
}

TEST(what_is_no_size_is_refused)
{
	static const char *const bad[] = {
		"",	"512",	"-1GB",	  "GB",	  "banana", "99999999999T", "1e3M",
		"nanM", "0x1M", "1.2.3M", "1,5G", "1G 2",   "1Gbb",	    "."
	};
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_non_null(units_parse_size(bad[i], &bytes));
}

TEST(more_digits_than_a_double_holds_are_no_number)
{
	char digits[400] = "";
	double number;

	memset(digits, '9', sizeof(digits) - 1);
	assert_non_null(units_parse_number(digits, &number));
	assert_non_null(units_parse_percent(digits, &number));
}

TEST(a_bare_duration_is_seconds)
{
	uint64_t ns;

	assert_int_equal(duration("2"), 2 * SECOND_NS);
	assert_int_equal(duration("100ms"), 100 * MS_NS);
	assert_int_equal(duration("0.5s"), 500 * MS_NS);
	assert_int_equal(duration("5m"), 300 * SECOND_NS);
	assert_int_equal(duration("1H"), 3600 * SECOND_NS);
	assert_non_null(units_parse_duration("-1", &ns));
	assert_non_null(units_parse_duration("99999999999h", &ns));
}

TEST(figures_read_well)
{
	assert_string_equal(SIZE(650 * MIB), "650 MiB");
	assert_string_equal(SIZE(1536 * KIB), "1.5 MiB");
	assert_string_equal(SIZE(200 * GIB), "200 GiB");
	assert_string_equal(PART(640 * MIB, 650 * MIB), "640 of 650 MiB");
	assert_string_equal(PAST(256 * MIB + 4096, 256 * MIB), "256.1 MiB");
	assert_string_equal(DURATION(1230 * MS_NS), "1.2 s");
	assert_string_equal(DURATION(300 * SECOND_NS), "5 min");
}

TEST(escaping_keeps_printable_text_only)
{
	setlocale(LC_CTYPE, "C.UTF-8");
	assert_text(text_escape("a é\n\x1b\xc2\x9b\xc3"), "a é\\x0a\\x1b\\xc2\\x9b\\xc3");
}

RUN_TESTS(T(sizes_are_powers_of_1024_in_any_spelling), T(what_is_no_size_is_refused),
	  T(more_digits_than_a_double_holds_are_no_number), T(a_bare_duration_is_seconds),
	  T(figures_read_well), T(escaping_keeps_printable_text_only))
