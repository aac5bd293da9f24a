/* The one file that is compiled for each driver version. */
int version = VERSION;
