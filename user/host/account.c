#include "host/account.h"

#include <ctype.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "host/keyfile.h"

/*
 * CAP_KILL, CAP_SYS_PTRACE: to signal, measure and park processes that run as another user.
 * CAP_SYS_NICE: for the parking thread's priority, and to discard lazily freed pages.
 * CAP_BPF: before Linux 5.19, unprivileged_bpf_disabled also refuses calls on open maps.
 * CAP_PERFMON: with CAP_BPF, to load the programs once the first job has started.
 * CAP_CHECKPOINT_RESTORE: only /proc/PID/map_files shows the size of a shared anonymous mapping.
 */
static const int kept_capabilities[] = { CAP_KILL, CAP_SYS_PTRACE, CAP_SYS_NICE,
					 CAP_BPF,  CAP_PERFMON,	   CAP_CHECKPOINT_RESTORE };

/* Root's identity, while account_borrow() has put them aside. */
static struct {
	bool is_borrowing;
	gid_t real_gid, gid, *groups;
	uid_t real_uid;
	int group_count;
} own;

static int account_join_groups(const struct account *account)
{
	return account->entry ? initgroups(account->entry->pw_name, account->gid) :
				setgroups(0, NULL);
}

static int account_trim_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[2], kept[2] = { 0 };

	if (syscall(SYS_capget, &header, held))
		return last_error();

	for (size_t i = 0; i < ARRAY_SIZE(kept_capabilities); i++) {
		int word = CAP_TO_INDEX(kept_capabilities[i]);

		kept[word].permitted |= held[word].permitted & CAP_TO_MASK(kept_capabilities[i]);
		kept[word].effective = kept[word].permitted;
	}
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
	if (account_join_groups(account) || setresgid(gid, gid, gid) || prctl(PR_SET_KEEPCAPS, 1) ||
	    setresuid(uid, uid, uid) || prctl(PR_SET_KEEPCAPS, 0) || prctl(PR_SET_DUMPABLE, 0))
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

static int account_save_own(void)
{
	own.real_uid = getuid();
	own.real_gid = getgid();
	own.gid = getegid();
	own.group_count = getgroups(0, NULL);
	own.groups = calloc((size_t)own.group_count + 1, sizeof(*own.groups));
	own.is_borrowing = own.groups && getgroups(own.group_count, own.groups) >= 0;
	return own.is_borrowing ? 0 : last_error();
}

/* Root stays the saved uid. The real one changes too, because access() goes by that. */
int account_borrow(const char *user)
{
	struct account account;
	int err = account_find(user, &account);

	if (err || account.uid == geteuid())
		return err;

	if (account_save_own() || account_join_groups(&account) ||
	    setresgid(account.gid, account.gid, (gid_t)-1) ||
	    setresuid(account.uid, account.uid, 0))
		return log_errno(last_error(), "cannot become user %u", account.uid);

	return 0;
}

int account_return(void)
{
	AUTO_FREE gid_t *groups = TAKE(own.groups);

	if (!own.is_borrowing)
		return 0;

	own.is_borrowing = false;
	if (setresuid(own.real_uid, 0, 0) || setresgid(own.real_gid, own.gid, (gid_t)-1) ||
	    setgroups((size_t)own.group_count, groups))
		return log_errno(last_error(), "cannot become root again");

	return 0;
}

/* Reads up to `most` numbers from the line of /proc/PID/status that has this key. */
static size_t account_read_ids(const char *status, const char *key, gid_t *ids, size_t most)
{
	char *at = strstr(status, key);
	size_t count = 0;

	for (at = at ? at + strlen(key) : NULL;
	     at && count < most && isdigit((unsigned char)at[strspn(at, " \t")]);)
		ids[count++] = (gid_t)strtoul(at, &at, 10);
	return count;
}

/* glibc's setgroups() would change every thread. */
void account_reach_files_as(int proc_fd, pid_t pid)
{
	char name[32], status[KEYFILE_BYTES];
	gid_t uid, gid, groups[KEYFILE_BYTES / 2];

	snprintf(name, sizeof(name), "%d/status", pid);
	if (file_read(proc_fd, name, status, sizeof(status)) ||
	    !account_read_ids(status, "\nUid:", &uid, 1) ||
	    !account_read_ids(status, "\nGid:", &gid, 1))
		return;

	syscall(SYS_setgroups, account_read_ids(status, "\nGroups:", groups, ARRAY_SIZE(groups)),
		groups);
	setfsgid(gid);
	setfsuid(uid);
}
