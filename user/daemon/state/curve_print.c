#include "daemon/state/curve_print.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

#define COLUMNS 56
#define ROWS 4
#define STEPS_IN_ROW 8

static double curve_number(const json_t *curve, size_t point, const char *key)
{
	return fmax(json_number_value(json_object_get(json_array_get(curve, point), key)), 0);
}

static double curve_before_ms(const json_t *curve, size_t point)
{
	return curve_number(curve, point, "before_ms");
}

static double curve_bytes(const json_t *curve, size_t point)
{
	return curve_number(curve, point, "usage_bytes");
}

static double curve_bytes_at(const json_t *curve, double before_ms)
{
	size_t next = 1;
	double span_ms, part;

	while (next + 1 < json_array_size(curve) && curve_before_ms(curve, next) > before_ms)
		next++;
	span_ms = curve_before_ms(curve, next - 1) - curve_before_ms(curve, next);
	part = span_ms > 0 ? (curve_before_ms(curve, next - 1) - before_ms) / span_ms : 1;
	return curve_bytes(curve, next - 1) * (1 - part) + curve_bytes(curve, next) * part;
}

/*
 * Shows the last rise, and half as long again before it. On a scale of its whole life, the burst of
 * an old service would be one column.
 */
static double curve_shown_ms(const json_t *curve, double low_bytes, double high_bytes)
{
	size_t start = json_array_size(curve) - 1;

	while (start && curve_bytes(curve, start) > low_bytes + (high_bytes - low_bytes) / 10)
		start--;
	return fmin(curve_before_ms(curve, start) * 1.5 ?: INFINITY, curve_before_ms(curve, 0));
}

static void curve_print_row(const json_t *curve, double shown_ms, double high_bytes, int row)
{
	static const char *const blocks[STEPS_IN_ROW + 1] = { " ", "▁", "▂", "▃", "▄",
							      "▅", "▆", "▇", "█" };

	for (int column = 1; column <= COLUMNS; column++) {
		double bytes = curve_bytes_at(curve, shown_ms * (COLUMNS - column) / COLUMNS);
		double steps = round((bytes / high_bytes * ROWS - row) * STEPS_IN_ROW);

		fputs(blocks[(int)fmin(fmax(steps, 0), STEPS_IN_ROW)], stdout);
	}
	putchar('\n');
}

void curve_print(const json_t *victim)
{
	const json_t *curve = json_object_get(victim, "curve");
	const char *whose = json_string_value(json_object_get(victim, "curve_of")) ?: "";
	double low_bytes = INFINITY, high_bytes = 0, shown_ms;

	for (size_t i = 0; i < json_array_size(curve); i++) {
		low_bytes = fmin(low_bytes, curve_bytes(curve, i));
		high_bytes = fmax(high_bytes, curve_bytes(curve, i));
	}
	if (json_array_size(curve) < 2 || high_bytes < 1)
		return;

	shown_ms = fmin(curve_shown_ms(curve, low_bytes, high_bytes),
			(double)UNITS_MAX_NS / (double)MS_NS);
	printf("  %s memory over the last %s:\n", strcmp(whose, "cgroup") ? "its" : "its cgroup's",
	       DURATION((uint64_t)shown_ms * MS_NS));
	for (int row = ROWS - 1; row >= 0; row--) {
		printf("  %9s │",
		       row == ROWS - 1 ? SIZE((uint64_t)fmin(high_bytes, (double)UNITS_MAX_BYTES)) :
		       row	       ? "" :
					 "0");
		curve_print_row(curve, shown_ms, high_bytes, row);
	}
}
