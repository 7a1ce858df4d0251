/* What both programs do first. */
#pragma once

/* Undoes what a caller may have left that would break us. */
void start_prepare_process(void);
