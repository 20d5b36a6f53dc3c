"""BLAS keeps to one thread while tiles run, and is then the caller's again."""

from threadpoolctl import threadpool_info, threadpool_limits

from variate.runtime.blas import single_threaded_blas


def thread_counts():
    return {
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    }


def test_the_last_user_restores_the_threads():
    with threadpool_limits(2, "blas"):
        with single_threaded_blas():
            with single_threaded_blas():
                assert thread_counts() == {1}
            assert thread_counts() == {1}
        assert thread_counts() == {2}
