/* Like the toolkit's link-time stub, which answers every call alike. */
int cuDriverGetVersion(void) { return 34; }
int cuInit(void) { return 34; }
