#include "engine/policy/pressure.h"

/* Pressure that stays between half the threshold and the threshold ends a hold after this long. */
#define HOLD_EXPIRY_NS (30 * SECOND_NS)

void pressure_update(struct pressure_gate *gate, const struct pressure_reading *reading)
{
	uint64_t now_ns = reading->time_ns;

	if (!gate->holding || !reading->idle)
		gate->idle_ns = now_ns;

	if (reading->threshold && reading->pressure > reading->threshold) {
		gate->holding = true;
		gate->above_ns = now_ns;
	} else if (reading->pressure * 2 < reading->threshold ||
		   now_ns - gate->above_ns >= HOLD_EXPIRY_NS) {
		*gate = (struct pressure_gate){ 0 };
	}

	if (gate->holding && reading->idle && now_ns - gate->idle_ns >= reading->grace_ns)
		gate->escaped = true;
}
