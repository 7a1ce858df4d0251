#include "host/account.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/units.h"

/*
 * The first two are needed to signal, measure and park a job's processes that run as another user.
 * The third gives the parking thread its priority, and allows discarding lazily freed pages.
 */
#define KEPT_CAPABILITIES \
	(CAP_TO_MASK(CAP_KILL) | CAP_TO_MASK(CAP_SYS_PTRACE) | CAP_TO_MASK(CAP_SYS_NICE))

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

static int account_become(const struct account *account)
{
	const struct passwd *entry = account->entry;
	uid_t uid = account->uid;
	gid_t gid = account->gid;

	if (entry && (setenv("HOME", entry->pw_dir, 1) || setenv("USER", entry->pw_name, 1) ||
		      setenv("LOGNAME", entry->pw_name, 1)))
		return last_error();

	/* Stay undumpable, so that the user cannot get the capabilities or BPF maps by ptrace. */
	if ((entry ? initgroups(entry->pw_name, gid) : setgroups(0, NULL)) ||
	    setresgid(gid, gid, gid) || prctl(PR_SET_KEEPCAPS, 1) || setresuid(uid, uid, uid) ||
	    prctl(PR_SET_KEEPCAPS, 0) || prctl(PR_SET_DUMPABLE, 0))
		return last_error();

	return account_trim_capabilities();
}

int account_find(const char *user, struct account *account)
{
	const char *name = user ?: (geteuid() ? NULL : getenv("SUDO_UID"));
	uint64_t uid = 0, gid;
	bool numeric = name && !units_parse_count(name, &uid) && uid != (uid_t)-1;

	*account = (struct account){ .uid = geteuid() };
	if (!name)
		return 0;

	account->entry = numeric ? getpwuid((uid_t)uid) : getpwnam(name);
	if (!account->entry && !numeric)
		return log_fail(-ENOENT, "%s: there is no user '%s'", user ? "--user" : "SUDO_UID",
				name);

	/* In a container, a uid often has no passwd entry. */
	if (user || units_parse_count(getenv("SUDO_GID") ?: "", &gid))
		gid = account->entry ? account->entry->pw_gid : uid;
	account->uid = account->entry ? account->entry->pw_uid : (uid_t)uid;
	account->gid = (gid_t)gid;

	if (geteuid() && account->uid != geteuid())
		return log_fail(-EPERM, "--user %s: only root can run jobs as another user", name);

	return 0;
}

int account_switch(const struct account *account)
{
	int err = account->uid == geteuid() ? 0 : account_become(account);

	return err ? log_errno(err, "cannot become user %u", account->uid) : 0;
}
