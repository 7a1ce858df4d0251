/* The parsers of what people write, and of traces. */
#include <math.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "batch/input/columns.h"
#include "batch/input/command.h"
#include "batch/input/header.h"
#include "daemon/messages.h"
#include "daemon/trace_format.h"
#include "engine/messages.h"
#include "fuzz.h"
#include "simulate/profile.h"

#define MAX_SLOTS 64

void fuzz_units(const struct strings *fields)
{
	const char *text = fields->argz;
	AUTO_FREE char *escaped = text_escape(text);
	uint64_t value, again;
	double number;
	bool truth;

	REQUIRE(!strchr(escaped, '\n') && !strchr(escaped, '\033'));
	if (!units_parse_size(text, &value))
		REQUIRE(value <= UNITS_MAX_BYTES && !units_parse_size(SIZE(value), &again));
	if (!units_parse_duration(text, &value))
		REQUIRE(value <= UNITS_MAX_NS && !units_parse_duration(DURATION(value), &again));
	if (!units_parse_count(text, &value))
		REQUIRE(value <= UINT32_MAX);
	if (!units_parse_percent(text, &number))
		REQUIRE(isfinite(number) && number >= 0);
	if (!units_parse_number(text, &number))
		REQUIRE(isfinite(number) && number >= 0);
	units_parse_boolean(text, &truth);
}

static void fuzz_drop_line(UNUSED void *context, char *line)
{
	free(line);
}

/* The bits of form choose between shell text and the code of sh -c, and set -X and parallel. */
static void fuzz_command(char *text, unsigned int form, const struct template_values *values)
{
	CLEANUP(command_free)
	struct command command = { .shell = form & 2 ? "/bin/bash" : "/bin/sh",
				   .columns = 3,
				   .repeats_context = form & 2,
				   .syntax = { .is_gnu = form & 4, .has_plus = true } };
	CLEANUP(strings_free) struct strings argv = { 0 };
	char *words[] = { (char[]){ "/bin/sh" }, (char[]){ "-c" }, text };
	const char *refusal;

	log_set_sink(fuzz_drop_line, NULL);
	if (command_init(&command, words, form & 5 ? ARRAY_SIZE(words) : 0, form & 5 ? NULL : text))
		return;

	REQUIRE(!command_expand(&command, values, &argv, &refusal));
	free(command_show(&command, values));
}

/* The text is a row of CSV, and then a command with these columns for a header. */
static void fuzz_sheet(char *text, const struct strings *columns)
{
	CLEANUP(strings_free) struct strings cells = { 0 };
	struct template_syntax syntax = { 0 };

	if (!columns_add(&(struct column_format){ .csv_separator = ',' }, text, &cells))
		REQUIRE(cells.size && cells.size <= strlen(text) + 1);

	strings_append(&syntax.names, columns);
	header_match_names((struct template){ .syntax = &syntax },
			   &(struct strings){ text, strlen(text) + 1 }, &syntax.names);
	REQUIRE(strings_count(&syntax.names) == strings_count(columns));
	strings_free(&syntax.names);
}

/* The first field is the template, and the others are an item's columns. */
void fuzz_template(const struct strings *fields)
{
	size_t length = strlen(fields->argz) + 1;
	const struct strings columns = { length < fields->size ? fields->argz + length : NULL,
					 fields->size - length };
	const struct template_values values = { &columns, "a draft", 7, 2 };
	struct template template = { .text = fields->argz, .columns = 3 };
	CLEANUP(strings_free) struct strings words = { 0 };

	REQUIRE(template_prefix_length(template) < length);
	REQUIRE(!template_expand_words(template, &values, &words));
	if (!template_uses(template, NULL))
		REQUIRE(words.size == length && !strcmp(words.argz, template.text));

	for (unsigned int form = 0; form < 8; form++)
		fuzz_command(fields->argz, form, &values);
	fuzz_sheet(fields->argz, &columns);
}

/* What has been read once must come out the same when it is written and read again. */
static void fuzz_round_trip(const struct record *record)
{
	AUTO_FREE char *line = record_encode(record);
	AUTO_FREE char *again = NULL;
	struct record copy;

	REQUIRE(line && !record_decode(line, &copy));
	again = record_encode(&copy);
	REQUIRE(!strcmp(line, again));
	free(copy.name);
}

static void fuzz_step(struct policy *policy, const struct policy_config *config,
		      const struct observation *observation)
{
	const struct job_map nobody = { 0 };
	struct action_message message;
	const struct action *actions;
	int count = policy_step(policy, observation, &actions);

	for (int i = 0; i < count; i++)
		messages_for_action(&actions[i], config, &nobody, &message);
	policy_deadline_ns(policy);
}

static void fuzz_daemon(struct daemon_policy *policy, struct scan *scan, const char *text)
{
	struct daemon_record record;
	struct trace_line line = { .body = &record.header };
	AUTO_FREE char *encoded = NULL;
	AUTO_FREE char *again = NULL;
	bool armed = false;

	if (trace_decode(&daemon_trace_format, text, &line))
		return;

	free(line.name);
	if (line.type == RECORD_HEADER) {
		policy->config = record.header.config;
		policy->state = record.header.state;
		free(daemon_message_describe_rules(&policy->config));
	} else if (line.type == RECORD_OBSERVATION &&
		   daemon_record_assemble(&record.observation, scan)) {
		daemon_policy_step(policy, &record.observation.seen);
		scan_clear(scan);
		for (size_t i = 0; i < policy->action_count; i++)
			free(daemon_message_text(&policy->actions[i], &policy->config, &armed));
	}

	encoded = trace_encode(&daemon_trace_format, line.type, line.body, NULL);
	REQUIRE(encoded && !trace_decode(&daemon_trace_format, encoded, &line));
	again = trace_encode(&daemon_trace_format, line.type, line.body, NULL);
	REQUIRE(!strcmp(encoded, again));
}

/* Each line is tried as a profile and as a record. The policy gets the records, as in a replay. */
void fuzz_trace(const struct strings *fields)
{
	AUTO_FREE struct daemon_policy *guard = calloc(1, sizeof(*guard));
	static struct scan scan;
	struct policy *policy = NULL;
	struct policy_config config;

	scan_clear(&scan);
	for (char *rest = fields->argz, *line; (line = strsep(&rest, "\n"));) {
		struct profile *profile;
		struct record record;

		profile_parse(line, &profile);
		profile_free(profile);
		fuzz_daemon(guard, &scan, line);
		if (record_decode(line, &record))
			continue;

		fuzz_round_trip(&record);

		if (record.type == RECORD_HEADER && !policy && record.config.slots <= MAX_SLOTS) {
			config = record.config;
			policy_new(&config, &policy);
		} else if (record.type == RECORD_OBSERVATION && policy) {
			fuzz_step(policy, &config, &record.observation);
		}
		free(record.name);
	}
	policy_free(policy);
}
