/* highwater doctor */
#include "base/log.h"
#include "cli/options.h"

static int doctor_main(UNUSED const struct settings *settings, UNUSED char **words)
{
	return log_fail(-ENOSYS, "doctor is not built yet");
}

const struct subcommand subcommand_doctor = {
	.name = "doctor",
	.scope = SCOPE_DOCTOR,
	.about = "Check what highwater can do on this host.",
	.error_status = 255,
	.main = doctor_main,
};
