#include "host/cgroup/scope_cost.h"

#include <fcntl.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-login.h>

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup/scope.h"

/* Limits that a scope does not get, each with how its file reads when no limit is set. */
static const struct {
	const char *name, *unset;
} limit_files[] = {
	{ "io.max", "" },
	{ "io.latency", "" },
	{ "io.weight", "default 100\n" },
	{ "io.bfq.weight", "default 100\n" },
	{ "cpu.weight", "100\n" },
	{ "cpuset.cpus", "\n" },
	{ "cpuset.mems", "\n" },
};

/* systemd enforces these with BPF programs on the unit's cgroup, which no file shows. */
static const char *const limit_properties[] = {
	"DevicePolicy",
	"DeviceAllow",
	"IPAddressDeny",
	"IPIngressFilterPath",
	"IPEgressFilterPath",
	"BPFProgram",
	"SocketBindDeny",
	"NFTSet",
	"RestrictNetworkInterfaces",
};

static const char *scope_cost_find_limit_file(const char *folder)
{
	AUTO_CLOSE int fd = file_open_folder_fd(AT_FDCWD, folder);
	char text[64];

	for (size_t i = 0; fd >= 0 && i < ARRAY_SIZE(limit_files); i++) {
		if (!file_read(fd, limit_files[i].name, text, sizeof(text)) && *text &&
		    strcmp(text, limit_files[i].unset) != 0)
			return limit_files[i].name;
	}
	return NULL;
}

/* The value is DevicePolicy's word, a list, or RestrictNetworkInterfaces' flag and list. */
static bool scope_cost_value_is_set(sd_bus_message *value)
{
	const char *policy, *contents;
	int is_allow_list = false;
	char type;

	if (sd_bus_message_enter_container(value, 'v', NULL) <= 0)
		return true;
	if (sd_bus_message_read(value, "s", &policy) > 0)
		return strcmp(policy, "auto") != 0;
	if (sd_bus_message_enter_container(value, 'r', "bas") > 0)
		sd_bus_message_read(value, "b", &is_allow_list);

	return is_allow_list || sd_bus_message_enter_container(value, 'a', NULL) <= 0 ||
	       sd_bus_message_peek_type(value, &type, &contents) != 0;
}

/* Returns whether a property is set, or a negative errno. */
static int scope_cost_read_property(sd_bus *bus, const char *object, const char *interface,
				    const char *property)
{
	CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	CLEANUP(sd_bus_error_free) sd_bus_error error = SD_BUS_ERROR_NULL;
	int err = sd_bus_call_method(bus, "org.freedesktop.systemd1", object,
				     "org.freedesktop.DBus.Properties", "Get", &error, &reply, "ss",
				     interface, property);

	/* An older systemd lacks some of the properties. */
	if (sd_bus_error_has_name(&error, SD_BUS_ERROR_UNKNOWN_PROPERTY))
		return false;

	return err < 0 ? err : scope_cost_value_is_set(reply);
}

static char *scope_cost_of_properties(const char *unit)
{
	const char *interface = !strcmp(strrchr(unit, '.'), ".service") ?
					"org.freedesktop.systemd1.Service" :
					"org.freedesktop.systemd1.Scope";
	CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	AUTO_FREE char *object = NULL;
	int result = sd_bus_open_system(&bus);

	if (result >= 0)
		result = sd_bus_set_method_call_timeout(bus, SCOPE_BUS_TIMEOUT_US);
	if (result >= 0)
		result = sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &object);

	for (size_t i = 0; result >= 0 && i < ARRAY_SIZE(limit_properties); i++) {
		result = scope_cost_read_property(bus, object, interface, limit_properties[i]);
		if (result > 0)
			return text_format("the jobs escape %s= of %s", limit_properties[i], unit);
	}
	return result < 0 ?
		       text_format("the jobs may escape limits of %s, which cannot be read (%s)",
				   unit, strerror(-result)) :
		       NULL;
}

/* Looks at each cgroup that the move leaves: from our own up to that of outermost_unit. */
static char *scope_cost_of_files(const struct cgroup_path *path, const char *outermost_unit)
{
	AUTO_FREE char *folder = strdup(path->folder);

	while (folder && strlen(folder) > path->mount_length) {
		const char *file = scope_cost_find_limit_file(folder);

		if (file)
			return text_format("the jobs escape %s of %s", file, basename(folder));
		if (!strcmp(basename(folder), outermost_unit))
			break;
		*strrchr(folder, '/') = '\0';
	}
	return NULL;
}

char *scope_cost_find(const struct cgroup_path *path)
{
	AUTO_FREE char *unit = NULL;
	uid_t session_owner;

	/*
	 * A user's scope belongs to that user's manager. Within the manager, only our own unit is
	 * left.
	 */
	if (geteuid() && strstr(path->folder, "/user@"))
		return scope_cost_of_files(path, basename(path->folder));
	if (sd_pid_get_unit(0, &unit) < 0)
		return strdup("the jobs may escape limits of a unit that cannot be identified");
	if (geteuid() &&
	    (sd_pid_get_owner_uid(0, &session_owner) < 0 || session_owner != geteuid()))
		return text_format(
			"the run leaves %s and its limits, and ends when user %u logs out", unit,
			geteuid());

	return scope_cost_of_files(path, unit) ?: scope_cost_of_properties(unit);
}
