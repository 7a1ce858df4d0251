/* The first step of both programs. */
#pragma once

/*
 * Resets inherited state that would break us: closed standard descriptors, SIGCHLD and the locale.
 */
void start_prepare_process(void);
