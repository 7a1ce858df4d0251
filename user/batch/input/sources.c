/* The part of items.h that opens the sources of items. */
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "batch/input/items.h"
#include "batch/input/manifest.h"

static int sources_add(struct items *items, const char *name)
{
	if (items->source_count == ITEMS_MAX_SOURCES)
		return log_fail(-E2BIG, "there are more than the limit of %d input sources",
				ITEMS_MAX_SOURCES);

	items->source_count++;
	items->identity = text_hash(items->identity ?: TEXT_HASH_START, name);
	return 0;
}

static const char *sources_name(const char *path)
{
	return strcmp(path, "-") ? path : "stdin";
}

/* Adds a source, and returns a descriptor for it. */
static int sources_open(struct items *items, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	int err = sources_add(items, path);
	struct stat status;
	int fd;

	if (err)
		return err;

	items->sources[items->source_count - 1].file_name = sources_name(path);

	/* Two pipes may carry different items, so give this run an identity of its own. */
	if (is_stdin || text_starts_with(path, "/dev/"))
		items->identity += (uint64_t)getpid() << 2;

	fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return log_errno(last_error(), "cannot read %s", sources_name(path));

	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		items->files[items->file_count++] =
			(struct input_file){ sources_name(path), status.st_dev, status.st_ino };
	return fd;
}

static const char *sources_keep_line(void *context, const char *line)
{
	struct source *source = context;

	return strings_add(&source->values, line) ? "out of memory" : NULL;
}

/* Reads the newest source into memory. Takes ownership of fd. */
static int sources_read_all(struct items *items, int fd, const char *name)
{
	const struct lines_check check = { .run = sources_keep_line,
					   .context = &items->sources[items->source_count - 1] };
	struct lines *lines = NULL;
	int err = lines_open(fd, name, items->format, &check, &lines);

	lines_close(lines);
	return err;
}

/* GNU parallel reads a list as it would a file, so a word with a newline is two items. */
static int sources_split_list(struct items *items, char *const *words, size_t count)
{
	const char *delimiter = items->format.delimiter;
	AUTO_CLOSE int fd = memfd_create("items", MFD_CLOEXEC);
	int err = fd < 0 ? last_error() : 0;

	for (size_t i = 0; !err && i < count; i++)
		err = file_write_all(fd, words[i], strlen(words[i])) ?:
			      file_write_all(fd, delimiter, MAX(strlen(delimiter), 1));
	if (err)
		return log_errno(err, "cannot read the items");

	lseek(fd, 0, SEEK_SET);
	return sources_read_all(items, fd_take(&fd), "the list after :::");
}

int items_add_list(struct items *items, char *const *words, size_t count)
{
	int err = sources_add(items, ":::");

	for (size_t i = 0; i < count; i++)
		items->identity = text_hash(items->identity, words[i]);
	if (err || items->dialect.splits_lists)
		return err ?: sources_split_list(items, words, count);

	for (size_t i = 0; i < count; i++) {
		if (strings_add(&items->sources[items->source_count - 1].values, words[i]))
			return log_errno(-ENOMEM, "cannot read the items");
	}
	return 0;
}

int items_add_file(struct items *items, const char *path)
{
	const struct lines_check check = { .spool_folder = items->spool_folder,
					   .reads_ahead = items->reads_ahead };
	int fd = sources_open(items, path);

	if (fd < 0)
		return fd;
	if (items->source_count > 1 || items->holds_all)
		return sources_read_all(items, fd, sources_name(path));

	return lines_open(fd, sources_name(path), items->format, &check, &items->lines);
}

static const char *sources_check_manifest_line(void *context, const char *line)
{
	struct items *items = context;
	struct item item = { 0 };
	int err = manifest_read_item(items, line, &item);

	strings_free(&item.columns);
	strings_free(&item.argv);
	return err ? items->refusal.text : NULL;
}

int items_add_manifest(struct items *items, const char *path, const struct limit_rules *rules)
{
	const struct lines_check check = { .run = sources_check_manifest_line,
					   .context = items,
					   .spool_folder = items->spool_folder };
	int fd = sources_open(items, path);
	int err;

	items->rules = rules;
	err = fd < 0 ? fd : lines_open(fd, sources_name(path), LINES_TIDY, &check, &items->lines);
	if (!err && items->swap_was_cut)
		log_line(LOG_LEVEL_INFO, LIMITS_SWAP_WAS_CUT);
	return err;
}

int items_add_blocks(struct items *items, const char *path, struct blocks_format format)
{
	int fd = sources_open(items, path);

	return fd < 0 ? fd : blocks_open(fd, sources_name(path), format, &items->blocks);
}

/* Strip a byte-order mark and a CR from a column's name, even where items keep those. */
static int sources_read_names(const struct items *items, struct source *source, const char *header)
{
	struct column_format format = items->column_format;
	int err;

	format.trims_left = format.trims_right = true;
	err = columns_add(&format, text_skip_bom(header), &source->names);

	/* To GNU parallel, a file with only CR line ends is one long header. */
	if (!err && !format.csv_separator && memchr(source->names.argz, '\r', source->names.size))
		err = -EMSGSIZE;
	return err ? log_fail(err, "%s: the header '%.100s' %s",
			      source->file_name ?: "the list after :::", header,
			      columns_explain(err)) :
		     0;
}

int items_take_header(struct items *items, struct strings *names)
{
	items->has_header = true;
	for (size_t i = 0; i < items->source_count; i++) {
		struct source *source = &items->sources[i];
		const char *header = source->values.size ? source->values.argz : "";
		int err = !i && items->lines ? lines_await_next(items->lines, &header) : 0;

		if (err && err != -ENODATA)
			return err;

		err = names ? sources_read_names(items, source, header) : 0;
		if (err)
			return err;
		if (names && strings_append(names, &source->names))
			return log_errno(-ENOMEM, "--header");

		argz_delete(&source->values.argz, &source->values.size, source->values.argz);
	}
	return 0;
}

void items_rewind(struct items *items)
{
	const char *header;

	items->taken = 0;
	for (size_t i = 0; i < items->source_count; i++)
		items->sources[i].current = NULL;
	if (items->lines)
		lines_rewind(items->lines);
	if (items->lines && items->has_header)
		lines_await_next(items->lines, &header);
}

/* Gives the source exactly count values, by cutting it short or by repeating it. */
static int sources_resize(struct source *source, size_t count)
{
	CLEANUP(strings_free) struct strings old = source->values;
	const char *value = NULL;
	int err = 0;

	source->values = (struct strings){ 0 };
	for (size_t i = 0; !err && i < count; i++) {
		value = argz_next(old.argz, old.size, value) ?: argz_next(old.argz, old.size, NULL);
		err = strings_add(&source->values, value ?: "");
	}
	return err ? log_errno(err, "cannot read the items") : 0;
}

/* Aligns the group of linked sources that starts at first. Returns the index after it. */
static size_t sources_align_group(struct items *items, size_t first, bool wraps, int *err)
{
	size_t count = strings_count(&items->sources[first].values), end = first + 1;

	for (; end < items->source_count && (wraps || items->sources[end].is_linked); end++) {
		size_t own = strings_count(&items->sources[end].values);

		items->sources[end].is_linked = true;
		count = wraps ? MAX(count, own) : MIN(count, own);
	}
	for (size_t i = first; end > first + 1 && i < end; i++)
		*err = *err ?: sources_resize(&items->sources[i], count);
	return end;
}

/* Among several sources, GNU parallel takes an empty one for one empty value. */
static int sources_fill_empty(struct items *items)
{
	bool has_values = false;
	int err = 0;

	for (size_t i = 0; i < items->source_count; i++)
		has_values |= items->sources[i].values.size;
	if (has_values && items->lines && lines_total(items->lines) <= items->has_header)
		lines_close(TAKE(items->lines));
	has_values |= !!items->lines;

	for (size_t i = !!items->lines; has_values && !err && i < items->source_count; i++)
		err = items->sources[i].values.size ? 0 : sources_resize(&items->sources[i], 1);
	return err;
}

int items_align_sources(struct items *items, bool wraps)
{
	int err = items->dialect.fills_empty_sources ? sources_fill_empty(items) : 0;

	for (size_t i = 0; i < items->source_count;)
		i = sources_align_group(items, i, wraps, &err);
	return err;
}

/* Linked sources get the same order, because they get the same seed. */
static int sources_shuffle(struct source *source, unsigned short seed[3])
{
	CLEANUP(strings_free) struct strings old = source->values;
	size_t count = strings_count(&old);
	AUTO_FREE char **values = calloc(count + 1, sizeof(*values));
	int err = values ? 0 : -ENOMEM;

	source->values = (struct strings){ 0 };
	if (values)
		argz_extract(old.argz, old.size, values);
	for (; !err && count; count--) {
		size_t chosen = (size_t)nrand48(seed) % count;

		err = strings_add(&source->values, values[chosen]);
		values[chosen] = values[count - 1];
	}
	return err ? log_errno(err, "--shuf") : 0;
}

int items_shuffle(struct items *items)
{
	unsigned short seed[3] = { 0 };
	int err = 0;

	for (size_t i = 0; !err && i < items->source_count; i++) {
		for (size_t word = 0; !items->sources[i].is_linked && word < ARRAY_SIZE(seed);
		     word++)
			seed[word] = (unsigned short)arc4random();
		err = sources_shuffle(&items->sources[i],
				      (unsigned short[]){ seed[0], seed[1], seed[2] });
	}
	return err;
}

const char *items_find_file(const struct items *items, const struct stat *file)
{
	for (size_t i = 0; i < items->file_count; i++) {
		if (items->files[i].device == file->st_dev && items->files[i].inode == file->st_ino)
			return items->files[i].name;
	}
	return NULL;
}
