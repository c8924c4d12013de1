"""A prefill process hands paged caches to decode processes, and outlives the death of one.

Prefill keeps its cache in allocated memory. For each request it fills some pages and tells decode which. Decode reads
them into pages of its own with one batch, whose notice frees them. If decode dies first, its going frees them.
"""

import multiprocessing
import os
import random
import signal

import numpy as np
import sennit

PAGES = 4096
PAGE_SIZE = 4096
REQUEST_PAGES = 1000
PREFILL = 1  # A handler. The call's data is a request's number, and the reply lists its pages.
CACHE_KEY = 1


def contents_of(request: int) -> np.typing.NDArray[np.uint8]:
    """In place of a model's work."""
    return np.random.default_rng(request).integers(256, size=(REQUEST_PAGES, PAGE_SIZE), dtype=np.uint8)


def decode(address: str, requests: range, dies: bool) -> None:
    with sennit.Endpoint() as endpoint:
        prefill = endpoint.add_peer(address)
        cache = np.zeros((PAGES, PAGE_SIZE), np.uint8)
        region = endpoint.expose(cache, readable=False, writable=False)
        # Every page is listed once. A transfer then pairs pages here with pages there, by index.
        pages = [(page * PAGE_SIZE, page * PAGE_SIZE, PAGE_SIZE) for page in range(PAGES)]
        batch = endpoint.prepare(region, prefill, CACHE_KEY, pages)
        for request in requests:
            theirs = np.empty(REQUEST_PAGES, np.int32)
            endpoint.call(prefill, PREFILL, b"", theirs, data=request).wait()
            if dies and request == requests[-1]:
                os.kill(os.getpid(), signal.SIGKILL)
            ours = random.sample(range(PAGES), REQUEST_PAGES)
            batch.get(ours, theirs, data=request).wait()
            if not np.array_equal(cache[ours], contents_of(request)):
                raise RuntimeError(f"request {request} has the wrong cache")


def main() -> None:
    with sennit.Endpoint(peer_events=True) as endpoint:
        cache = np.frombuffer(endpoint.allocate(PAGES * PAGE_SIZE, writable=False, key=CACHE_KEY), np.uint8)
        free = random.sample(range(PAGES), PAGES)
        lent: dict[int | None, list[int]] = {}

        def prefill(call: sennit.Call) -> np.typing.NDArray[np.int32]:
            pages = lent[call.data] = [free.pop() for _ in range(REQUEST_PAGES)]
            cache.reshape(PAGES, PAGE_SIZE)[pages] = contents_of(call.data or 0)
            return np.array(pages, np.int32)

        endpoint.set_handler(PREFILL, prefill)
        for requests, dies in ((range(3), True), (range(2, 4), False)):
            arguments = (endpoint.address, requests, dies)
            process = multiprocessing.get_context("spawn").Process(target=decode, args=arguments)
            process.start()
            while (event := endpoint.next_event().wait()).kind != "peer_left":
                if event.kind == "get_notice":
                    free += lent.pop(event.data)
                    print(f"request {event.data}: decode has read {event.size} bytes")
            while lent:
                request, pages = lent.popitem()
                free += pages
                print(f"request {request}: decode has died, so its pages are free again")
            process.join()
        print(
            f"{len(free)} of {PAGES} pages are free, and the last decode process ended with {process.exitcode}"
        )


if __name__ == "__main__":
    main()
