#include "runner/input/template.h"

#include "test.h"

#define VALUES(text)                                                                        \
	&(struct template_values)                                                           \
	{                                                                                   \
		.columns = &(struct strings){ (char *)(text), strlen(text) + 1 }, .job = 7, \
		.slot = 2                                                                   \
	}

static char *expand(const char *text, const char *item)
{
	return template_expand((struct template){ text, .columns = 1 }, VALUES(item));
}

/* Runs the expanded text in a real shell, and returns its output. */
static char *shell_prints(const char *text, const char *item)
{
	AUTO_FREE char *script =
		template_expand_shell((struct template){ text, true, 1 }, VALUES(item), false);
	FILE *shell = popen(script, "r"); /* NOLINT: the test needs a real shell */
	char *printed = calloc(1, KIB);

	assert_true(fread(printed, 1, KIB - 1, shell) > 0);
	assert_int_equal(pclose(shell), 0);
	return printed;
}

TEST(paths_come_apart_as_in_gnu_parallel)
{
	assert_text(expand("{.}|{/}|{//}|{/.}", "a.b/c.d.e"), "a.b/c.d|c.d.e|a.b|c.d");
	assert_text(expand("{.}|{/}|{//}|{/.}", "a.b/c"), "a.b/c|c|a.b|c");
	assert_text(expand("{//}|{1/.}", "/c.d"), "/|c");
	assert_text(expand("{#}-{%}", "a"), "7-2");
}

TEST(other_braces_are_text_and_so_are_those_in_items)
{
	assert_text(expand("{x} {{}} a{2} {", "{#}"), "{x} {{#}} a{2} {");
	assert_int_equal(template_uses((struct template){ "${1} ${#} {out}", true, 1 }, NULL),
			 TEMPLATE_OUT);
}

TEST(a_value_is_one_word_wherever_it_stands)
{
	static const char *const texts[] = {
		"printf '<%s>' {}",
		"printf '<%s>' \"{}\"",
		"printf '<%s>' '{}'",
		"printf '<%s>' \"$(printf %s '{}')\"",
		"printf '<%s>' \"`printf %s {}`\"",
		"# it's a comment\nprintf '<%s>' {}",
		": \"it's\" \\'; printf '<%s>' {}",
		"case x in x) printf '<%s>' {};; esac",
		"f() { printf '<%s>' {}; }; f other",
		"tr -d '\\n' <<END\n<{}>\nEND",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_text(shell_prints(texts[i], "a  'b\" $(exit 1) *"), "<a  'b\" $(exit 1) *>");
		assert_text(shell_prints(texts[i], ""), "<>");
	}
	assert_text(shell_prints("printf %s $(({} * 2))", "21"), "42");
}

RUN_TESTS(T(paths_come_apart_as_in_gnu_parallel),
	  T(other_braces_are_text_and_so_are_those_in_items),
	  T(a_value_is_one_word_wherever_it_stands))
