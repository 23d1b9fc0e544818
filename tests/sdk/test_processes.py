import pytest


@pytest.mark.parametrize("sampling", ["all", "tiers"])
def test_a_forked_child_sends_its_own_steps_only(collector, run_script, sampling):
    run_script(f"""
        misstep.init(sampling={sampling!r})
        with misstep.step("before"): pass
        with misstep.agent("parent"):
            with misstep.step("sibling"): pass
            if not (pid := os.fork()):
                with misstep.step("child"): pass
                os._exit(0)
            os.waitpid(pid, 0)
    """)
    steps = {step.name: step for step in collector.steps}
    assert [name for name in collector.names if name != "child"] == ["before", "parent", "sibling"]
    assert steps["child"].parent_step_id == steps["parent"].step_id
    assert len({step.step_id for step in steps.values()}) == 4


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pool_workers_that_are_terminated_lose_nothing(collector, run_script, method):
    run_script(f"""
        import multiprocessing
        misstep.init()

        @misstep.agent
        def job(number):
            return number

        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                pool.map(job, range(10))
    """)
    assert {step.output for step in collector.steps} == set(range(10))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_alone_uses_the_sdk(collector, run_script, method):
    run_script(f"""
        import multiprocessing

        def job():
            misstep.init()
            with misstep.agent("child"): pass

        if __name__ == "__main__":
            multiprocessing.get_context({method!r}).Process(target=job).start()
    """)
    assert collector.names == ["child"]


def test_exit_sends_without_a_flush(collector, run_script):
    run_script("misstep.init()\nwith misstep.agent('last'): pass")
    assert collector.names == ["last"]


def test_exit_while_the_collector_is_down_spools_for_the_next_start(collector, run_script, tmp_path):
    collector.go_down()
    # The script is given less time than this, so waiting it out would fail the test.
    run_script("misstep.init(exit_timeout=600)\nwith misstep.agent('你好', input='ada@example.com'): pass")
    (spooled,) = [path.read_text() for path in tmp_path.glob("sdk/spool-1/*/*.json")]
    assert "你好" in spooled
    assert "ada@" not in spooled
    collector.come_up()
    run_script("misstep.init()\nassert misstep.flush()")
    assert collector.names == ["你好"]
    assert not list(tmp_path.glob("sdk/spool-1/*/*"))


def test_exit_while_the_collector_hangs_spools_what_is_in_flight(collector, run_script, tmp_path):
    run_script("""
        import socket
        silent = socket.create_server(("127.0.0.1", 0))
        misstep.init(f"http://127.0.0.1:{silent.getsockname()[1]}", exit_timeout=0.1)
        with misstep.agent("sent"): pass
        assert not misstep.flush(0.2)
        with misstep.agent("queued"): pass
    """)
    spooled = "".join(path.read_text() for path in tmp_path.glob("sdk/spool-1/*/*.json"))
    assert spooled.count('"name":"sent"') == spooled.count('"name":"queued"') == 1


def test_processes_of_one_host_agree_on_placeholders(collector, run_script):
    for _ in range(2):
        run_script("misstep.init()\nwith misstep.agent('a', input='ada@example.com'): pass")
    first, second = collector.steps
    assert first.input == second.input != "ada@example.com"


def test_the_sdk_imports_nothing_but_msgspec(run_script):
    done = run_script("""
        import sys
        misstep.init()
        with misstep.agent("a"): pass
        assert misstep.flush()
        print(*{name.split(".")[0] for name in sys.modules} - sys.stdlib_module_names)
    """)
    # msgspec uses typing_extensions if it happens to be there.
    assert {name for name in done.stdout.split() if name[0] != "_"} <= {
        "misstep",
        "msgspec",
        "typing_extensions",
    }
