"""Each call to the helper process gets its own result, or None."""

import os
import signal
import sys
import time

import pytest

from dirigram.runtime.helper_process import HelperProcess


def test_a_process_that_died_is_replaced():
    helper = HelperProcess()
    first = helper.call(os.getpid)
    assert first == helper.call(os.getpid) != os.getpid()
    assert helper.call(os._exit, 1) is None
    assert helper.call(os.getpid) not in (first, None)


@pytest.mark.skipif(sys.platform == "win32", reason="uses a timer's signal")
def test_an_interrupted_call_leaves_no_result_behind():
    helper, handler = HelperProcess(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        helper.call(time.sleep, 1)
    signal.signal(signal.SIGALRM, handler)
    assert helper.call(abs, -1) == 1
