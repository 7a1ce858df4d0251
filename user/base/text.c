#include "base/text.h"

#include <string.h>
#include <wchar.h>
#include <wctype.h>

char *text_vformat(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? NULL : text;
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = text_vformat(format, arguments);
	va_end(arguments);
	return text;
}

char *text_close(FILE *stream, char **text)
{
	if (fclose(stream)) {
		free(*text);
		*text = NULL;
	}
	return TAKE(*text);
}

char *text_escape(const char *text)
{
	const char *end = text + strlen(text);
	char *escaped = NULL;
	size_t size;
	FILE *out = open_memstream(&escaped, &size);

	if (!out)
		return NULL;

	while (text < end) {
		mbstate_t state = { 0 };
		wchar_t character;
		ssize_t length = (ssize_t)mbrtowc(&character, text, (size_t)(end - text), &state);

		if (length > 0 && iswprint((wint_t)character))
			text += fwrite(text, 1, (size_t)length, out) ?: 1;
		else
			fprintf(out, "\\x%02x", (unsigned char)*text++);
	}
	return text_close(out, &escaped);
}

uint64_t text_hash_bytes(uint64_t hash, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)data)[i]) * UINT64_C(0x100000001b3);

	return hash;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
	return text_hash_bytes(hash, text, strlen(text) + 1);
}
