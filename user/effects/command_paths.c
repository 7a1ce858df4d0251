#include "effects/command_paths.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "effects/shell_words.h"

/* How often shell text may be nested, and how many folders a command may enter. */
#define MAX_DEPTH 4
#define MAX_FOLDERS 8
/* In -uifile, the path may start after any of this many letters. */
#define MAX_JOINED_FLAGS 4

#define QUOTES "'\""
#define PUNCTUATION " \t\r\n,:;=@&|<>()[]{}`" QUOTES

struct listing {
	path_visitor *visitor;
	void *context;
	/* A relative path is tried in each folder that the command has entered so far. */
	struct strings folders;
};

static bool command_paths_match(const char *pattern, const char *word)
{
	return !fnmatch(pattern, word, FNM_EXTMATCH);
}

static char *command_paths_join(const char *folder, const char *path)
{
	return *folder && *path != '/' ? text_format("%s/%s", folder, path) : strdup(path);
}

static int command_paths_add(const struct listing *listing, const char *path, enum path_role role)
{
	if (!*path)
		return 0;

	for_each_string(folder, &listing->folders) {
		AUTO_FREE char *whole = command_paths_join(folder, path);
		int err = whole ? listing->visitor(listing->context, whole, role) : -ENOMEM;

		if (err || *path == '/')
			return err;
	}
	return 0;
}

static int command_paths_enter(struct listing *listing, const char *path)
{
	CLEANUP(strings_free) struct strings entered = { 0 };
	int err = 0;

	if (strings_count(&listing->folders) >= MAX_FOLDERS)
		return 0;

	for_each_string(folder, &listing->folders) {
		AUTO_FREE char *whole = command_paths_join(folder, path);

		err = err ?: strings_add(&entered, whole);
	}
	return err ?: strings_append(&listing->folders, &entered);
}

static int command_paths_add_pieces(const struct listing *listing, const char *word,
				    const char *separators)
{
	AUTO_FREE char *copy = strdup(word);
	int err = copy ? 0 : -ENOMEM;

	if (!strpbrk(word, separators))
		return 0;

	for (char *rest = copy; !err && rest;)
		err = command_paths_add(listing, strsep(&rest, separators), PATH_GIVEN);
	return err;
}

static int command_paths_add_word(const struct listing *listing, const char *word)
{
	const char *value = strchr(word, '=');
	int err;

	if (text_starts_with(word, "--output="))
		return command_paths_add(listing, value + 1, PATH_OUTPUT);
	if (text_starts_with(word, "-o"))
		return command_paths_add(listing, word + strlen("-o"), PATH_OUTPUT);

	err = command_paths_add(listing, word, PATH_GIVEN);
	for (size_t i = 1; *word == '-' && i <= MAX_JOINED_FLAGS && isalpha((unsigned char)word[i]);
	     i++)
		err = err ?: command_paths_add(listing, word + i + 1, PATH_GIVEN);

	/* A path with spaces is whole only after the equals sign, or between the quotes. */
	err = err ?: command_paths_add(listing, value ? value + 1 : "", PATH_GIVEN);
	err = err ?: command_paths_add_pieces(listing, word, QUOTES);
	return err ?: command_paths_add_pieces(listing, word, PUNCTUATION);
}

/* Whether word, which is not the first of argv, is one of the files after `tee -a`. */
static bool command_paths_follows_tee(char *const *argv, char *const *word)
{
	bool appends = false;

	while (--word > argv && **word == '-')
		appends |= command_paths_match("-@(*([a-z])a*([a-z])|-append)", *word);
	return appends && !strcmp(basename(*word), "tee");
}

static enum path_role command_paths_role(char *const *argv, char *const *word)
{
	const char *previous = word > argv ? word[-1] : "";

	if (!strcmp(previous, SHELL_WORDS_TRUNCATE))
		return PATH_TRUNCATED;
	if (!strcmp(previous, SHELL_WORDS_APPEND))
		return PATH_APPENDED;
	if (*previous != '-')
		return PATH_GIVEN;
	if (**word != '-' && command_paths_follows_tee(argv, word))
		return PATH_APPENDED;
	if (word > argv + 1 && command_paths_match("-[defs]", previous) &&
	    (*word[-2] == '[' || !strcmp(word[-2], "test") || !strcmp(word[-2], "!")))
		return PATH_TESTED;

	/* The others are a compiler's. */
	return command_paths_match("-@(o|-output|MF|MT|MQ)", previous) ? PATH_OUTPUT : PATH_GIVEN;
}

static bool command_paths_has_dd_append(char *const *argv)
{
	while (*argv && !(text_starts_with(*argv, "oflag=") && strstr(*argv, "append")))
		argv++;
	return *argv;
}

static int command_paths_add_words(struct listing *listing, const struct strings *words, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int command_paths_add_script(struct listing *listing, char *const *script, int depth)
{
	CLEANUP(strings_free) struct strings words = { 0 };

	return shell_words_split(script[0], script + 1, &words) ?:
		       command_paths_add_words(listing, &words, depth + 1);
}

/* Finds the text in `sh -ec -- TEXT`, `su user -c TEXT` and `eval TEXT`. */
struct script_finder {
	bool has_seen_shell, is_next;
};

static bool command_paths_is_script(struct script_finder *finder, const char *word)
{
	if (*word == '-') {
		finder->is_next |=
			finder->has_seen_shell && command_paths_match("-*([a-z])c*([a-z])", word);
		return false;
	}
	if (finder->is_next) {
		*finder = (struct script_finder){ 0 };
		return true;
	}

	finder->is_next = !strcmp(word, "eval");
	finder->has_seen_shell |= command_paths_match(
		"@(?([a-z]|ba|da|mk)sh|su|runuser|flock|script)", basename(word));
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
static int command_paths_add_words(struct listing *listing, const struct strings *words, int depth)
{
	AUTO_FREE char **argv = strings_vector(words);
	struct script_finder finder = { 0 };
	const char *previous = "";
	int err = argv ? 0 : -ENOMEM;

	for (char **word = argv; !err && *word; previous = *word++) {
		enum path_role role = command_paths_role(argv, word);

		if (**word == *SHELL_WORDS_TRUNCATE)
			continue;

		if (role != PATH_GIVEN)
			err = command_paths_add(listing, *word, role);
		else if (text_starts_with(*word, "of=") && command_paths_has_dd_append(argv))
			err = command_paths_add(listing, *word + strlen("of="), PATH_APPENDED);
		else if (command_paths_is_script(&finder, *word) && depth < MAX_DEPTH)
			err = command_paths_add_script(listing, word, depth);
		else
			err = command_paths_add_word(listing, *word);

		if (!strcmp(previous, "cd") || !strcmp(previous, "pushd") ||
		    !strcmp(previous, "-C"))
			err = err ?: command_paths_enter(listing, *word);
	}
	return err;
}

int command_paths_visit(char *const *argv, const char *folder, path_visitor *visitor, void *context)
{
	CLEANUP(strings_free) struct strings words = { 0 };
	struct listing listing = { .visitor = visitor, .context = context };
	int err = strings_add(&listing.folders, folder ?: "");

	err = err ?: shell_words_read_response_files(argv, &words);
	err = err ?: command_paths_add_words(&listing, &words, 0);
	strings_free(&listing.folders);
	return err;
}
