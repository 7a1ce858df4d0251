/* The first step of both programs. */
#pragma once

/*
 * Resets inherited state that would break us: closed standard descriptors, SIGCHLD and the locale.
 */
void start_prepare_process(void);

/* Call before exiting. Logs and returns an error if any of stdout's text was lost. */
int start_flush_stdout(void);
