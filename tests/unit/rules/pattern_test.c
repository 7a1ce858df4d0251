/* The hook's own matchers must agree with libc's. */
#include <fnmatch.h>
#include <string.h>

#include "rules/compilers.h"
#include "test.h"

static void fill_from_number(char *text, const char *letters, size_t number)
{
	for (; number; number = (number - 1) / strlen(letters))
		*text++ = letters[(number - 1) % strlen(letters)];
	*text = '\0';
}

TEST(every_short_pattern_matches_what_fnmatch_matches)
{
	static const char *const sets[] = { "[a-c]",  "[!a]*", "[]a]b", "*[^b-c]",
					    "[a\\]]", "\\*a",  "[a",	"[a-]" };
	char pattern[16], text[16];

	for (size_t p = 0; p < 1365 + ARRAY_SIZE(sets); p++) {
		if (p < ARRAY_SIZE(sets))
			snprintf(pattern, sizeof(pattern), "%s", sets[p]);
		else
			fill_from_number(pattern, "ab*?", p - ARRAY_SIZE(sets));

		for (size_t t = 0; t < 400; t++) {
			fill_from_number(text, "abc]*[-", t);
			if (pattern_match(pattern, strchr(pattern, '\0'), text) ==
			    !!fnmatch(pattern, text, 0))
				fail_msg("'%s' against '%s'", pattern, text);
		}
	}
}

TEST(compilers_are_known_with_a_target_and_a_version)
{
	static const char *const compilers[] = { "cc", "aarch64-linux-gnu-g++-12.2", "flang-new-17",
						 "x86_64-w64-mingw32-gcc-12-win32", "ld.lld" };
	static const char *const others[] = { "",     "gcc-ar", "gcc-ar-12",	   "gcc-",
					      "xgcc", "ldd",	"clang-format-14", "gcc12" };

	for (size_t i = 0; i < ARRAY_SIZE(compilers); i++)
		assert_true(compilers_match(compilers[i]));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(compilers_match(others[i]));
}

RUN_TESTS(T(every_short_pattern_matches_what_fnmatch_matches),
	  T(compilers_are_known_with_a_target_and_a_version))
