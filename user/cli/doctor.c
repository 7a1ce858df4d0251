/* highwater doctor */
#include "base/json.h"
#include "cli/options.h"
#include "cli/args.h"
#include "doctor/checks.h"

static const char *const check_names[CHECKS] = {
	[CHECK_KERNEL] = "kernel", [CHECK_BTF] = "btf",		  [CHECK_PRIVILEGES] = "privileges",
	[CHECK_HOOKS] = "hooks",   [CHECK_BRAKE] = "brake",	  [CHECK_CGROUPS] = "cgroups",
	[CHECK_SWAP] = "swap",	   [CHECK_PRESSURE] = "pressure", [CHECK_BUDGET] = "budget",
};

static void doctor_print(const struct checks *checks)
{
	for (size_t i = 0; i < CHECKS; i++) {
		const struct finding *finding = &checks->findings[i];
		AUTO_FREE char *found = text_escape(finding->found ?: "");

		printf("%-6s%-12s%s\n", finding->remedy ? "LACK" : "ok", check_names[i],
		       found ?: "");
		if (finding->remedy)
			printf("%18sso: %s\n%18sremedy: %s\n", "", finding->consequence, "",
			       finding->remedy);
	}
}

static json_t *doctor_list(const struct strings *strings)
{
	json_t *list = json_array();

	for_each_string(string, strings)
		json_array_append_new(list, json_string(string));
	return list;
}

static int doctor_print_json(const struct checks *checks)
{
	json_auto_t *all = json_object();

	for (size_t i = 0; i < CHECKS; i++) {
		const struct finding *finding = &checks->findings[i];

		json_object_set_new(all, check_names[i],
				    json_pack("{sb so ss? ss?}", "ok", !finding->remedy, "found",
					      json_text(finding->found), "consequence",
					      finding->consequence, "remedy", finding->remedy));
	}
	json_object_update_new(json_object_get(all, check_names[CHECK_HOOKS]),
			       json_pack("{so so}", "attached",
					 doctor_list(&checks->attached_hooks), "missing",
					 doctor_list(&checks->missing_hooks)));
	json_object_set_new(json_object_get(all, check_names[CHECK_BUDGET]), "budget_bytes",
			    json_integer((json_int_t)checks->budget_bytes));
	return json_print(all);
}

static int doctor_main(const struct settings *settings, char **words)
{
	CLEANUP(checks_free) struct checks checks = { 0 };
	int err = words_refuse("doctor", words) ?: checks_run(settings, &checks);

	if (!err && settings->json.given)
		err = doctor_print_json(&checks);
	else if (!err)
		doctor_print(&checks);

	return err ?: checks.findings[CHECK_BRAKE].remedy || checks.findings[CHECK_BUDGET].remedy;
}

const struct subcommand subcommand_doctor = {
	.name = "doctor",
	.scope = SCOPE_DOCTOR,
	.about =
		"Check what highwater can do on this host.\v"
		"Exit status: 0 if the brake works and there is room for jobs, 1 if not, or 255 for "
		"an error.",
	.error_status = 255,
	.main = doctor_main,
};
