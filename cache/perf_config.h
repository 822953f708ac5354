/* The config that perf would read in this environment. */
#pragma once

/* Its files, joined so that later lines win. */
char *perf_config_text(void);

/* The value in force, unquoted; NULL if there is none. */
char *perf_config_value(const char *section, const char *key);
