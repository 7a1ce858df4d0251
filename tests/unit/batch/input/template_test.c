#include "batch/input/template.h"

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

RUN_TESTS(T(paths_come_apart_as_in_gnu_parallel),
	  T(other_braces_are_text_and_so_are_those_in_items))
