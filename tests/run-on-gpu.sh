#!/bin/sh
# The `run` of a GPU bundle.
#   run                       all tests, all examples, and the histogram of three files
#   run FILTER...             only the tests that match
#   run --sanitize            the tests and examples under compute-sanitizer
#   run --sanitize FILTER...  only the tests that match, under it
# The tests of foreign kernels need nvcc and Python with Triton, and one example needs NVRTC.
# Other tests need cuBLAS, cuFFT, cuRAND and NCCL, on the library path or from NVIDIA's Python wheels.
# LARGE_FILE names a file of 100 MB or more; the default is the first one found.
# Some tests measure the free memory of the whole device, so nothing else may use it meanwhile.
# TEST_TIME_LIMIT is how many seconds each test and each example may take.
set -u
here=$(dirname "$0")
failed=0
under=
step() {
    echo "== $*"
    $under "$@" || { echo "== FAILED: $*"; failed=1; }
}
# The tests watch their own time. An example is stopped from outside.
example() {
    echo "== $*"
    timeout --foreground --verbose --kill-after 10 "$TEST_TIME_LIMIT" $under "$@" ||
        { echo "== FAILED: $*"; failed=1; }
}

# The wheels come last, so that they hide no library that is on the path already.
wheels=$(python3 -c 'import glob, sys
print(":".join(found for folder in sys.path for found in sorted(glob.glob(folder + "/nvidia/*/lib"))))' 2> /dev/null)
[ -z "$wheels" ] || export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$wheels"

# glibc then overwrites freed memory, so that a stale graph node crashes the driver at once.
export MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0

# The soak tests need longer than the others, and everything does under the sanitizer.
[ "${1-}" = --sanitize ] && seconds=1200 || seconds=300
export TEST_TIME_LIMIT="${TEST_TIME_LIMIT-$seconds}"

if [ "${1-}" = --sanitize ]; then
    # The library asks questions that the driver answers with an error code.
    under="compute-sanitizer --error-exitcode 1 --report-api-errors no --target-processes application-only"
    # Kernels run one at a time there, and far more slowly. A graph with a loop can fault under the
    # tool, also in a C program, so the tests that have one are left out.
    # So are the descriptions, which load thousands of kernels and launch none.
    # So is a test that expects kernel times in microseconds.
    # The tests of NVIDIA's libraries would check those and not us.
    shift
    step "$here/tests" --test-threads 1 "$@" \
        --skip overlap --skip side_by_side --skip in_flight --skip soak:: --skip sweep:: \
        --skip nested_loops --skip steps_with_loops --skip loops_run_as_graphs --skip the_device_takes_over \
        --skip stray_work_and_changing --skip a_slow_host --skip descriptions:: --skip libraries::
    [ $# = 0 ] || exit $failed
elif [ $# -gt 0 ]; then
    exec "$here/tests" --test-threads 1 "$@"
else
    step "$here/tests" --test-threads 1 --show-output
    small=$(mktemp)
    example "$here/examples/histogram" "$small"
    printf x > "$small"
    example "$here/examples/histogram" "$small"
    rm "$small"
    large=${LARGE_FILE-$(find /usr /opt -type f -readable -size +100M -print -quit 2> /dev/null)}
    example "$here/examples/histogram" "${large:-(no large file found: set LARGE_FILE)}"
fi
for program in "$here"/examples/*; do
    case $program in
        */inspect) ;; # It needs a file and no GPU, and `cargo test` runs it.
        */probe) [ -n "$under" ] || example "$program" ;; # The tool fails a program that skips `cuInit`.
        */poisson | */serving) [ -n "$under" ] || example "$program" ;; # A loop, and minutes of cuBLAS.
        *) example "$program" ;;
    esac
done
[ $failed = 0 ] && echo "== all passed"
