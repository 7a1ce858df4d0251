/*
 * Requests on a host with 65536 MiB of memory and 8192 MiB of swap, a reserve of 1G and a default
 * of 256M.
 */
#include "engine/policy/limits.h"

#include "base/text.h"
#include "batch/input/manifest.h"
#include "cli/config.h"
#include "cli/runner_options.h"
#include "fixture.h"

static uint64_t host_swap_mib = 8192;
static struct refusal refusal;

static struct limit_rules rules_from(const char *ini)
{
	const struct memory_reading host = { .available_bytes = 64 * GIB,
					     .total_bytes = 64 * GIB,
					     .swap_free_bytes = host_swap_mib * MIB,
					     .swap_total_bytes = host_swap_mib * MIB };
	struct setup_options options;
	struct policy_config config;
	struct limit_rules rules;
	struct settings settings;
	FIXTURE(folder);
	AUTO_FREE char *path = text_format("%s/conf", folder.root);

	fixture_write(&folder, "conf",
		      "budget = 100%%\n[memory]\nreserve_amount = 1G\ndefault = 256M\n%s", ini);
	settings_init(&settings);
	settings.config.text = path;
	assert_int_equal(config_load(&settings), 0);
	options = runner_options_setup(&settings);
	config = policy_config_compute(&options.policy, &host);
	assert_int_equal(policy_config_check_room(&config), 0);
	assert_int_equal(limit_rules_make(&options.limits, &host,
					  (struct enforceable){ .swap = true }, &config, &rules),
			 0);
	settings_free(&settings);
	return rules;
}

static int resolve(const char *ini, const char *fields, struct limits *limits)
{
	AUTO_FREE char *line = text_format("{\"command\": \"x\"%s%s}", *fields ? ", " : "", fields);
	CLEANUP(manifest_job_free) struct manifest_job job = { 0 };
	struct limit_rules rules = rules_from(ini);

	for (char *quote = line; (quote = strchr(quote, '\''));)
		*quote = '"';
	return manifest_parse(line, &(struct request){ 0 }, &job, &refusal) ?:
		       limits_resolve(&rules, &job.request, limits, &refusal);
}

static struct limits receives(const char *ini, const char *fields, uint64_t mem_mib,
			      uint64_t swap_mib)
{
	struct limits limits = { 0 };

	assert_int_equal(resolve(ini, fields, &limits), 0);
	assert_int_equal(limits.mem.bytes, mem_mib * MIB);
	assert_int_equal(limits.swap.bytes, swap_mib * MIB);
	return limits;
}

static void is_refused(const char *fields, const char *reason)
{
	struct limits limits;

	assert_int_equal(resolve("", fields, &limits), -EINVAL);
	assert_non_null(strstr(refusal.text, reason));
}

TEST(what_jobs_can_have)
{
	assert_int_equal(rules_from("").mem.for_jobs_bytes, 64512 * MIB);
	assert_int_equal(rules_from("").swap.for_jobs_bytes, 8128 * MIB);
	assert_int_equal(rules_from("[memsw]\nreserve_percent = 50").swap.for_jobs_bytes,
			 4032 * MIB);

	host_swap_mib = 32;
	assert_int_equal(rules_from("").swap.for_jobs_bytes, 0);
	host_swap_mib = 0;
	assert_int_equal(rules_from("").swap.for_jobs_bytes, 0);
	assert_true(receives("", "'mem': '4G', 'vmem': '6G'", 4096, 0).swap_was_cut);
	host_swap_mib = 8192;
}

TEST(defaults)
{
	const char *ignore =
		"exclhost_ignore_default = true\n[memsw]\nexclhost_ignore_default = true";

	assert_false(receives("", "", 256, 0).mem.asked);
	assert_true(receives("", "'mem': '10G'", 10240, 0).mem.asked);
	assert_false(receives("[memsw]\ndefault = 2G", "'mem': '10G'", 10240, 2048).swap.asked);
	receives("[memsw]\ndefault = 16G", "'mem': '10G'", 10240, 8128);
	receives("enforce_default = false", "", 64512, 0);
	receives(ignore, "'exclusive': true", 64512, 8128);
	receives(ignore, "", 256, 0);
	receives("[memsw]\nenforce_default = false", "'mem': '10G'", 10240, 8128);
}

TEST(any_two_give_the_third)
{
	assert_true(receives("", "'mem': '10G', 'swap': '2G'", 10240, 2048).swap.asked);
	receives("", "'vmem': '12G', 'cgswap': '2G'", 10240, 2048);
	receives("", "'mem': '10G', 'vmem': '12G'", 10240, 2048);
	receives("", "'mem': '10G', 'vmem': '12G', 'swap': '2G'", 10240, 2048);
	receives("[memsw]\ndefault = 2G", "'mem': '4G', 'vmem': '4G'", 4096, 0);
	receives("[memsw]\ndefault = 2G", "'mem': '4G', 'swap': '0G'", 4096, 0);
	receives("", "'vmem': '1.5GB'", 1536, 0);
	receives("", "'swap': '1G'", 256, 1024);
	assert_false(receives("[memsw]\nmanage_cgswap = no", "'swap': '1G'", 256, 1024).swap.asked);
}

TEST(what_cannot_be_is_refused_with_the_reason)
{
	is_refused("'mem': '4G', 'vmem': '2G'", "less than mem");
	is_refused("'vmem': '2G', 'swap': '2G'", "leaves no mem");
	is_refused("'mem': '64G'", "more than the 64512 MiB");
	is_refused("'mem': '10G', 'vmem': '50G'", "more than the 8128 MiB");
	is_refused("'mem': '1G', 'vmem': '3G', 'swap': '1G'", "do not add up");
	is_refused("'mem': '0'", "more than 0");
}

RUN_TESTS(T(what_jobs_can_have), T(defaults), T(any_two_give_the_third),
	  T(what_cannot_be_is_refused_with_the_reason))
