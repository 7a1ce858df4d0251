/* Runs commands with hostile items through real shells. */
#include "batch/input/command.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"
#include "test.h"

static const char *const shells[] = { "/bin/sh", "/bin/bash" };

static const char *const items[] = {
	"a  'b\" $(exit 1) `exit 1` \\ * ;exit 1\nEND\n#", "", "1", "if", "END", "a=b",
};

static char *run_argv(const struct strings *arguments)
{
	AUTO_CLOSE int fd = memfd_create("output", 0);
	char *argv[64], *printed = calloc(1, MIB);
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	argz_extract(arguments->argz, arguments->size, argv);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fd, STDOUT_FILENO);
	assert_int_equal(posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_true(pread(fd, printed, MIB - 1, 0) >= 0);
	return printed;
}

/* Returns what the command prints, or "refused". Without text, the command is words. */
static char *prints(const char *shell, const char *text, const char *const *words, const char *item)
{
	CLEANUP(command_free) struct command command = { .shell = shell, .columns = 1 };
	CLEANUP(strings_free) struct strings argv = { 0 };
	const struct template_values values = { &(struct strings){ (char *)item, strlen(item) + 1 },
						"", 7, 2 };
	const char *refusal;
	size_t count = 0;

	log_set_level(LOG_LEVEL_ERROR);
	while (words && words[count])
		count++;
	if (command_init(&command, (char *const *)words, count, text))
		return strdup("refused");

	assert_int_equal(command_expand(&command, &values, &argv, &refusal), 0);
	return refusal ? strdup("refused") : run_argv(&argv);
}

static void check_text(const char *shell, const char *text, const char *before)
{
	for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
		AUTO_FREE char *expected = text_format("<%s%s>", before, items[i]);
		AUTO_FREE char *printed = prints(shell, text, NULL, items[i]);

		if (strcmp(printed, expected) != 0)
			fail_msg("%s -c '%s' printed '%s', not '%s'", shell, text, printed,
				 expected);
	}
}

static void check_texts(const char *const *texts, const char *before)
{
	for (; *texts; texts++) {
		for (size_t i = 0; i < ARRAY_SIZE(shells); i++)
			check_text(shells[i], *texts, before);
	}
}

#define CHECK(before, ...) check_texts((const char *const[]){ __VA_ARGS__, NULL }, before)

TEST(an_item_is_one_word_inside_any_quotes)
{
	CHECK("", "printf '<%s>' {}", "printf '<%s>' \"{}\"", "printf '<%s>' '{}'",
	      "printf '<%s>' \"$(printf %s '{}')\"", "printf '<%s>' \"`printf %s {}`\"",
	      "# it's a comment\nprintf '<%s>' {}", ": \"it's\" \\' $#; printf '<%s>' {}",
	      "printf '<%s>' \"$(case x in x) printf %s '{}';; esac)\"",
	      "f() { printf '<%s>' {}; }; f other", "printf '<%s>' \"${unset:-{}}\"",
	      "printf '<%s>' \"$@\"{}", ": $((1 << 2))\nprintf '<%s>' '{}'");
	check_text("/bin/bash", "printf '<%s>' $'\\x41\\'{}'", "A'");
}

TEST(an_item_does_not_merge_with_its_neighbours)
{
	CHECK("", "exec 3>&1; printf '<%s>' {}>&3", "printf '<%s>' \\{}");
	CHECK("out_", "d=out_; printf '<%s>' \"$d{}\"", "d=out_; printf '<%s>' $d{}");
	CHECK("\\", "printf '<%s>' \"\\{}\"");
}

TEST(an_item_is_text_in_and_after_a_here_document)
{
	CHECK("", "head -c -1 <<END\n<{}>\nEND", "head -c -1 <<'END'\n<{}>\nEND",
	      "head -c -1 <<-\\END\n\t<{}>\n\tEND", ": <<END\nit's\nEND\nprintf '<%s>' {}",
	      ": <<A; head -c -1 <<\"B\"\n\"\nA\n<{}>\nB",
	      "printf %s \"$(cat <<'END'\n<{}>\nEND\n)\"");
	CHECK("it's $HOME `x` \\", "head -c -1 <<'END'\n<it's $HOME `x` \\{}>\nEND");
}

TEST(an_item_stays_text_when_a_shell_reads_it_again)
{
	CHECK("", "trap 'printf \"<%s>\" {}' EXIT", "trap \"printf '<%s>' '{}'\" EXIT",
	      "A=b eval printf \"'<%s>'\" {}",
	      "if true; then eval 'x={}'; fi; printf '<%s>' \"$x\"",
	      "sh -c 'printf \"<%s>\" \"{}\"'", "env A=b bash -o pipefail -ec \"printf '<%s>' {}\"",
	      "sh -c \"eval 'printf \\\"<%s>\\\" {}'\"", "sh -c 'exec 3>&1; printf \"<%s>\" {}>&3'",
	      "sh -c 'printf \"<%s>\" \"$1\"' - {}", "sh <<'EOF'\nprintf '<%s>' {}\nEOF",
	      "ssh() { shift 3; sh -c \"$*\"; }; ssh -p 22 host printf \"'<%s>'\" {}");
	assert_text(prints(shells[0], NULL,
			   (const char *[]){ "sh", "-c", "printf '<%s>' {}", NULL }, "a;b'"),
		    "<a;b'>");
}

TEST(an_item_that_is_the_whole_code_is_run)
{
	assert_text(prints(shells[0], "eval {}", NULL, "printf a; printf b"), "ab");
	assert_text(
		prints(shells[0], NULL, (const char *[]){ "sh", "-c", NULL }, "printf a; printf b"),
		"ab");
}

TEST(where_an_item_cannot_be_quoted_only_a_plain_one_is_taken)
{
	assert_text(prints(shells[0], "printf %s $(({} * 2))", NULL, "21"), "42");
	assert_text(prints(shells[1], "printf %s $(({} * 2))", NULL, "a[$(exit)]"), "refused");
	assert_text(prints(shells[0], "sh -c 'printf %s `echo {}`'", NULL, "a"), "a");
	assert_text(prints(shells[0], "sh -c 'printf %s `echo {}`'", NULL, "`"), "refused");
	assert_text(prints(shells[0], "sh -c ': # {}'", NULL, "\nexit"), "refused");
	assert_text(prints(shells[0], "cat <<{}\na\nb", NULL, "b"), "refused");
	assert_text(prints(shells[0], "cat <<'A B'\n{}\nA B", NULL, "b"), "refused");
}

TEST(an_item_that_reaches_a_shell_by_a_pipe_or_a_variable_must_be_plain)
{
	static const char *const texts[] = {
		"echo 'printf %s {}' | sh",	    "bash <<< 'printf %s {}'",
		"c='printf %s {}'; eval $c",	    "export f={}; sh -c \"printf %s ${f}\"",
		"alias x='printf %s {}'; printf 1", "[[ {} -eq 1 ]] && printf 1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_text(prints(shells[1], texts[i], NULL, "1"), "1");
		assert_text(prints(shells[1], texts[i], NULL, "1;printf ran"), "refused");
	}

	CHECK("", "f={}; trap 'printf \"<%s>\" \"$f\"' EXIT",
	      "eval \"$(echo :)\"; printf '<%s>' {} | cat", "printf '<%s>' {}; echo : | sh",
	      "cat <<'EOF' | sh\nprintf '<%s>' {}\nEOF");
	assert_text(prints(shells[0], "c={}; eval \"$c\"", NULL, "printf a;printf b"), "ab");
	assert_text(prints(shells[0], "echo {} | sh", NULL, "printf a;printf b"), "ab");
}

TEST(a_long_item_can_be_used_many_times)
{
	AUTO_FREE char *item = memset(calloc(1, 128001), '\'', 128000);

	assert_text(
		prints(shells[0],
		       "printf %s {} {.} {/} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} | wc -c",
		       NULL, item),
		"2560000\n");
}

RUN_TESTS(T(an_item_is_one_word_inside_any_quotes), T(an_item_does_not_merge_with_its_neighbours),
	  T(an_item_is_text_in_and_after_a_here_document),
	  T(an_item_stays_text_when_a_shell_reads_it_again),
	  T(an_item_that_is_the_whole_code_is_run),
	  T(where_an_item_cannot_be_quoted_only_a_plain_one_is_taken),
	  T(an_item_that_reaches_a_shell_by_a_pipe_or_a_variable_must_be_plain),
	  T(a_long_item_can_be_used_many_times))
