#include "trace/fields.h"

#include "base/text.h"
#include "cause.h"

const char *const cause_names[CAUSES + 1] = {
	[CAUSE_NONE] = "none",
	[CAUSE_RSS] = "rss",
	[CAUSE_COPY_ON_WRITE] = "copy_on_write",
	[CAUSE_ALLOCATION] = "allocation",
	[CAUSE_DIRECT_RECLAIM] = "direct_reclaim",
	[CAUSE_KSWAPD] = "kswapd",
	[CAUSE_MEMCG_RECLAIM] = "memcg_reclaim",
	[CAUSE_OOM_VICTIM] = "oom_victim",
	[CAUSE_CGROUP_EVENT] = "cgroup_event",
	[CAUSE_TICK] = "tick",
	[CAUSE_PRESSURE] = "pressure",
};

static bool field_is_text(const struct field *field)
{
	return field->size > sizeof(uint64_t);
}

static uint64_t field_get(const struct field *field, const void *record)
{
	const void *member = (const char *)record + field->offset;

	if (field->names)
		return *(const unsigned int *)member;
	if (field_is_text(field))
		return *(const char *)member != '\0';

	return field->size == sizeof(bool) ? *(const bool *)member : *(const uint64_t *)member;
}

static json_t *field_encode(const struct field *field, const void *record)
{
	uint64_t value = field_get(field, record);

	if (field_is_text(field)) {
		AUTO_FREE char *text = text_escape((const char *)record + field->offset);

		return json_string(text);
	}
	if (field->names)
		return json_string(field->names[value]);

	return field->size == sizeof(bool) ? json_true() : json_integer((json_int_t)value);
}

int fields_encode(const struct field *fields, const void *record, json_t *object)
{
	int failed = 0;

	for (const struct field *field = fields; field->key; field++) {
		if (field_get(field, record) || field == fields)
			failed |= json_object_set_new(object, field->key,
						      field_encode(field, record));
	}
	return failed ? -ENOMEM : 0;
}

static int field_decode(const struct field *field, const json_t *value, json_int_t max,
			void *record)
{
	void *member = (char *)record + field->offset;
	json_int_t number = json_integer_value(value);

	if (field->names) {
		for (unsigned int i = 0; json_is_string(value) && field->names[i]; i++) {
			*(unsigned int *)member = i;
			if (!strcmp(field->names[i], json_string_value(value)))
				return 0;
		}
		return -EBADMSG;
	}

	if (field_is_text(field)) {
		snprintf(member, field->size, "%s", json_string_value(value) ?: "");
		return json_is_string(value) ? 0 : -EBADMSG;
	}

	if (field->size == sizeof(bool)) {
		*(bool *)member = json_is_true(value);
		return json_is_boolean(value) ? 0 : -EBADMSG;
	}

	*(uint64_t *)member = (uint64_t)number;
	return json_is_integer(value) && number >= 0 && number <= max ? 0 : -EBADMSG;
}

int fields_decode(const struct field *fields, const json_t *object, json_int_t max_ns, void *record)
{
	int err = 0;

	for (const struct field *field = fields; !err && field->key; field++) {
		const json_t *value = json_object_get(object, field->key);

		if (value)
			err = field_decode(field, value,
					   strstr(field->key, "_ns") ? max_ns : FIELDS_MAX_NUMBER,
					   record);
	}
	return err;
}

bool fields_are_equal(const struct field *fields, const void *a, const void *b)
{
	for (const struct field *field = fields; field->key; field++) {
		if (field_get(field, a) != field_get(field, b))
			return false;
	}
	return true;
}
