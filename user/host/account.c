#include "host/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/units.h"

/* Both are for processes that have changed identity: to signal them, and to read their PSS. */
#define KEPT_CAPABILITIES (CAP_TO_MASK(CAP_KILL) | CAP_TO_MASK(CAP_SYS_PTRACE))

static int account_trim_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2], kept[2] = { 0 };

	if (syscall(SYS_capget, &header, held))
		return last_error();

	kept[0].permitted = held[0].permitted & KEPT_CAPABILITIES;
	kept[0].effective = kept[0].permitted;
	return syscall(SYS_capset, &header, kept) ? last_error() : 0;
}

static int account_become(const struct passwd *account)
{
	uid_t uid = account->pw_uid;
	gid_t gid = account->pw_gid;

	if (setenv("HOME", account->pw_dir, 1) || setenv("USER", account->pw_name, 1) ||
	    setenv("LOGNAME", account->pw_name, 1))
		return last_error();

	/* Undumpable, so that the user cannot reach the capabilities or the maps through ptrace. */
	if (initgroups(account->pw_name, gid) || setresgid(gid, gid, gid) ||
	    prctl(PR_SET_KEEPCAPS, 1) || setresuid(uid, uid, uid) || prctl(PR_SET_KEEPCAPS, 0) ||
	    prctl(PR_SET_DUMPABLE, 0))
		return last_error();

	return account_trim_capabilities();
}

int account_find(const char *user, struct account *account)
{
	const char *name = user ?: (geteuid() ? NULL : getenv("SUDO_UID"));
	const struct passwd *entry;
	uint64_t uid;

	*account = (struct account){ .uid = geteuid() };
	if (!name)
		return 0;

	entry = units_parse_count(name, &uid) ? getpwnam(name) : getpwuid((uid_t)uid);
	if (!entry)
		return log_fail(-ENOENT, "%s: there is no user '%s'", user ? "--user" : "SUDO_UID",
				name);
	if (entry->pw_uid == geteuid())
		return 0;
	if (geteuid())
		return log_fail(-EPERM, "--user %s: only root can run jobs as another user", name);

	*account = (struct account){ .uid = entry->pw_uid, .entry = entry };
	return 0;
}

int account_switch(const struct account *account)
{
	int err = account->entry ? account_become(account->entry) : 0;

	return err ? log_errno(err, "cannot become user %u", account->uid) : 0;
}
