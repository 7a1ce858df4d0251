#include "cli/config.h"

#include <ctype.h>
#include <ini.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/daemon/sections.h"

#define MAX_LINE_BYTES 4096
#define MAX_FILE_BYTES MIB
#define MAX_DESCRIBED_LINES 20

struct config {
	struct settings *settings;
	const char *path;
	FILE *file;
	int line;
	size_t bytes;
	char section[MAX_LINE_BYTES];
	bool is_lenient;
	int err; /* of the present line, already reported */
};

PRINTF(2) static void config_fail(struct config *config, const char *format, ...)
{
	struct daemon_settings *daemon = &config->settings->daemon;
	AUTO_FREE char *problem = NULL;
	AUTO_FREE char *text = NULL;
	va_list arguments;
	bool protects;

	va_start(arguments, format);
	problem = text_vformat(format, arguments);
	va_end(arguments);

	config->err = -EINVAL;
	if (!config->is_lenient) {
		log_error("%s:%d: %s", config->path, config->line, problem ?: "");
		return;
	}

	protects = sections_add_unreadable(&daemon->cgroup_rules, config->section);
	text = text_format("%s:%d: %s. The line is skipped%s", config->path, config->line,
			   problem ?: "",
			   protects ? ", and what its section names is never stopped" : "");
	if (strings_count(&daemon->skipped) < MAX_DESCRIBED_LINES)
		strings_add(&daemon->skipped, text);
}

/* inih cuts a section's name at 49 bytes, or at the first ], and a pattern may have more. */
static void config_note_section(struct config *config, const char *line)
{
	size_t length = 0;

	line = text_skip_bom(line);
	line += strspn(line, " \t");
	if (*line++ != '[')
		return;

	for (int depth = 1; line[length]; length++) {
		depth += (line[length] == '[') - (line[length] == ']');
		if (!depth)
			break;
	}
	snprintf(config->section, sizeof(config->section), "%.*s", (int)length, line);
}

/*
 * Reads one line for inih. Its own reader would silently split a long line, and stop at a NUL. A
 * lone CR also ends a line here.
 */
static char *config_read_line(char *line, int size, void *context)
{
	struct config *config = context;
	int length = 0, next;

	config->line++;
	while ((next = getc(config->file)) != EOF && next != '\n' && next != '\r') {
		/* The rest of a bad line is dropped. */
		if (++config->bytes > MAX_FILE_BYTES)
			break;
		if (config->err)
			continue;
		if (!next)
			config_fail(config,
				    "the line holds a NUL byte: is this UTF-16? Save it as UTF-8");
		else if (length + 1 == size)
			config_fail(config, "the line is longer than the limit of %d bytes",
				    size - 1);
		if (config->err)
			continue;
		line[length++] = (char)next;

		/* Text that was copied from a web page often holds no-break spaces. */
		if (length >= 2 && !memcmp(line + length - 2, "\u00a0", 2))
			line[--length - 1] = ' ';
	}
	if (next == '\r' && (next = getc(config->file)) != '\n')
		ungetc(next, config->file);

	if (++config->bytes > MAX_FILE_BYTES && !config->err)
		config_fail(config, "the file is larger than the limit of 1 MiB");

	line[length] = '\0';
	config_note_section(config, line);
	return config->err || (next == EOF && !length) ? NULL : line;
}

/* Compares names, ignoring case, blanks, and the difference between - and _. */
static bool config_same_name(const char *written, const char *name)
{
	for (written += strspn(written, " \t"); *name; written++, name++) {
		if (tolower((unsigned char)*written) != *name &&
		    !(strchr("-_", *name) && *written && strchr("-_", *written)))
			return false;
	}
	return text_is_blank(written);
}

static const struct setting *config_find(struct config *config, const char *section,
					 const char *key)
{
	const char *elsewhere = NULL;

	for (size_t i = 0; i < settings_count; i++) {
		const struct setting *setting = &settings_table[i];

		if (!setting->section || !config_same_name(key, setting->name))
			continue;
		if (config_same_name(*section ? section : SECTION_GENERAL, setting->section))
			return setting;
		elsewhere = elsewhere ?: setting->section;
	}

	if (elsewhere)
		config_fail(config, "'%s' is no setting of [%s], but [%s] has one", key,
			    *section ? section : SECTION_GENERAL, elsewhere);
	else
		config_fail(config, "there is no setting '%s'", key);
	return NULL;
}

static char *config_unquote(const char *text)
{
	size_t length = strlen(text);

	if (length >= 2 && strchr("\"'", *text) && text[length - 1] == *text)
		return strndup(text + 1, length - 2);

	return strdup(text);
}

static bool config_add_cgroup_rule(struct config *config, const char *key, const char *written)
{
	struct cgroup_rules *rules = &config->settings->daemon.cgroup_rules;
	AUTO_FREE char *text = config_unquote(written);
	const char *problem = NULL;

	if (text && config_same_name(key, "stop"))
		problem = sections_add_stop(rules, config->section, text);
	else if (text && config_same_name(key, "stop_whole"))
		problem = sections_add_stop_whole(rules, config->section, text);
	else if (text && config_same_name(key, "pause"))
		problem = sections_add_pause(rules, config->section, text);
	else
		config_fail(config,
			    "'%s' is no setting of [%s], which has stop, stop_whole and pause", key,
			    config->section);

	if (problem)
		config_fail(config, "%s: '%s' %s", key, text, problem);
	return !config->err;
}

static bool config_set(struct config *config, const char *section, const char *key,
		       const char *written)
{
	const struct setting *setting = config_find(config, section, key);
	AUTO_FREE char *text = setting ? config_unquote(written) : NULL;
	struct value parsed = { .text = text, .given = true }, *value;
	const char *problem;

	if (!text)
		return false;

	problem = setting->parse(setting, text, &parsed);
	if (problem) {
		config_fail(config, "%s: '%s' %s", key, text, problem);
		return false;
	}

	/* A value that is given but not owned came from a flag, and flags override the file. */
	value = settings_value(config->settings, setting);
	if (!value->given || value->owned) {
		free(value->owned);
		*value = parsed;
		value->owned = TAKE(text);
	}
	return true;
}

static int config_on_setting(void *context, UNUSED const char *section, const char *key,
			     const char *written)
{
	struct config *config = context;

	if (sections_is_for_cgroups(config->section))
		return config_add_cgroup_rule(config, key, written);

	return config_set(config, config->section, key, written);
}

static int config_read(struct settings *settings, bool is_lenient)
{
	static char comment_prefixes[] = ";#";
	const char *path = settings->config.text ?: CONFIG_DEFAULT_PATH;
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	struct config config = {
		.settings = settings, .path = path, .file = file, .is_lenient = is_lenient
	};

	if (!file && errno == ENOENT && !settings->config.given)
		return 0;
	if (!file)
		return log_errno(last_error(), "cannot read %s", path);

	/*
	 * Debian's inih has these options as variables. An indented line must not continue the line
	 * above.
	 */
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;
	ini_inline_comment_prefixes = comment_prefixes;
	ini_max_line = MAX_LINE_BYTES;

	/* After an error, inih starts afresh at the next line. */
	do {
		config.err = 0;
		if (ini_parse_stream(config_read_line, &config, config_on_setting, &config) &&
		    !config.err)
			config_fail(&config, "expected [section] or key = value");
	} while (is_lenient && config.err && config.bytes <= MAX_FILE_BYTES);

	if (ferror(file))
		return log_errno(last_error(), "cannot read %s", path);
	return is_lenient ? 0 : config.err;
}

int config_load(struct settings *settings)
{
	return config_read(settings, false);
}

int config_load_leniently(struct settings *settings)
{
	int err = config_read(settings, true);
	AUTO_FREE char *text = NULL;

	if (!err || settings->config.given)
		return err;

	text = text_format("%s cannot be read (%s), so it is skipped", CONFIG_DEFAULT_PATH,
			   strerror(-err));
	return strings_add(&settings->daemon.skipped, text);
}
