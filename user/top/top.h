/* The live view of `highwater top`. */
#pragma once

/* Draws the status on the terminal every second, until the user quits. Logs its errors. */
int top_run(void);
