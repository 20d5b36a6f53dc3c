"""BLAS keeps to one thread while tiles run, and is then the caller's again."""

import subprocess
import sys

from threadpoolctl import threadpool_info, threadpool_limits

from tests.servers import ROOT
from variate.runtime.blas import single_threaded_blas


def thread_counts():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def nest_two_users():
    with threadpool_limits(2, "blas"):
        with single_threaded_blas():
            with single_threaded_blas():
                assert thread_counts() == {1}
            assert thread_counts() == {1}
        assert thread_counts() == {2}


def test_the_last_user_restores_the_threads():
    # The setting is the whole process's, and other tests' servers compute in this one.
    program = "from tests.runtime.test_blas import nest_two_users; nest_two_users()"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
