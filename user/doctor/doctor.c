#include "doctor/doctor.h"

#include "base/json.h"
#include "doctor/checks.h"

static const char *const check_names[CHECKS] = {
	[CHECK_KERNEL] = "kernel",     [CHECK_BTF] = "btf",	  [CHECK_PRIVILEGES] = "privileges",
	[CHECK_PROGRAMS] = "hooks",    [CHECK_BRAKE] = "brake",	  [CHECK_REWIND] = "rewind",
	[CHECK_CGROUPS] = "cgroups",   [CHECK_SWAP] = "swap",	  [CHECK_PAGE_OUT] = "page-out",
	[CHECK_PRESSURE] = "pressure", [CHECK_BUDGET] = "budget", [CHECK_CONFIG] = "config",
};

static void doctor_print(const struct checks *checks)
{
	for (size_t i = 0; i < CHECKS; i++) {
		const struct check_result *result = &checks->results[i];
		AUTO_FREE char *found = text_escape(result->found ?: "");

		printf("%-6s%-12s%s\n", result->fix ? "LACK" : "ok", check_names[i], found ?: "");
		if (result->fix)
			printf("%18sso: %s\n%18sfix: %s\n", "", result->consequence, "",
			       result->fix);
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
		const struct check_result *result = &checks->results[i];

		json_object_set_new(all, check_names[i],
				    json_pack("{sb so ss? ss?}", "ok", !result->fix, "found",
					      json_text(result->found), "consequence",
					      result->consequence, "remedy", result->fix));
	}
	json_object_update_new(json_object_get(all, check_names[CHECK_PROGRAMS]),
			       json_pack("{so so}", "attached",
					 doctor_list(&checks->attached_programs), "missing",
					 doctor_list(&checks->missing_programs)));
	json_object_set_new(json_object_get(all, check_names[CHECK_BUDGET]), "budget_bytes",
			    json_integer((json_int_t)checks->budget_bytes));
	return json_print(all);
}

int doctor_run(const struct policy_options *options, const struct checked_file *file, bool json)
{
	CLEANUP(checks_free) struct checks checks = { 0 };
	int err = checks_run(options, file, &checks);

	if (!err && json)
		err = doctor_print_json(&checks);
	else if (!err)
		doctor_print(&checks);

	return err   ?:
		       checks.results[CHECK_BRAKE].fix || checks.results[CHECK_BUDGET].fix ||
			       checks.results[CHECK_CONFIG].fix;
}
