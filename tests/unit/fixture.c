#include "fixture.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/text.h"

struct fixture fixture_new(void)
{
	struct fixture fixture = { .root = "/tmp/highwater-unit.XXXXXX" };

	assert_non_null(mkdtemp(fixture.root));
	fixture.fd = open(fixture.root, O_RDONLY | O_DIRECTORY);
	return fixture;
}

void fixture_write(const struct fixture *fixture, const char *name, const char *format, ...)
{
	AUTO_FREE char *path = text_format("%s/%s", fixture->root, name);
	AUTO_FREE char *folder = file_folder(path);
	AUTO_FCLOSE FILE *file = NULL;
	va_list arguments;

	assert_int_equal(file_make_folder(folder), 0);
	file = fopen(path, "w");
	assert_non_null(file);
	va_start(arguments, format);
	vfprintf(file, format, arguments);
	va_end(arguments);
}

void fixture_free(struct fixture *fixture)
{
	close(fixture->fd);
	file_remove_tree(fixture->root);
}
