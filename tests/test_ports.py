from concurrent.futures import ThreadPoolExecutor

from tests.support.broker import free_port


def test_no_port_is_given_twice():
    with ThreadPoolExecutor(4) as pool:
        ports = list(pool.map(lambda _: free_port(), range(500)))
    assert len(set(ports)) == len(ports)
