#include "status/fit.h"

#include <limits.h>
#include <wchar.h>

#include "base/text.h"

#define ELLIPSIS ".."

/*
 * Returns the size of the first character, which is 0 at the end, and adds its width to *columns.
 */
static size_t fit_next(const char *text, size_t *columns)
{
	mbstate_t state = { 0 };
	wchar_t character;
	ssize_t size = (ssize_t)mbrtowc(&character, text, MB_LEN_MAX, &state);

	if (size > 0)
		*columns += (size_t)MAX(wcwidth(character), 0);
	return (size_t)MAX(size, 0);
}

size_t fit_bytes(const char *text, size_t columns)
{
	size_t bytes = 0, used = 0, size;

	while ((size = fit_next(text + bytes, &used)) && used <= columns)
		bytes += size;
	return bytes;
}

size_t fit_words(const char *text, size_t columns)
{
	size_t bytes = fit_bytes(text, MAX(columns, 2));
	const char *space = text[bytes] ? memrchr(text, ' ', bytes + 1) : NULL;

	return space && (size_t)(space - text) > bytes / 2 ? (size_t)(space - text) : bytes;
}

char *fit_by_eliding(const char *text, size_t columns)
{
	size_t room = saturating_sub(columns, strlen(ELLIPSIS));
	const char *tail = text;

	if (!text[fit_bytes(text, columns)])
		return strdup(text);

	for (size_t unused = 0; *tail && tail[fit_bytes(tail, room - room / 2)];)
		tail += fit_next(tail, &unused) ?: 1;
	return text_format("%.*s" ELLIPSIS "%s", (int)fit_bytes(text, room / 2), text, tail);
}
