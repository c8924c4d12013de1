"""Every routine of OpenSHMEM 1.6, and the shmemx_try_ forms, with the C++ that implements it.

In a family's texts, @ stands for a type's name and TYPE for the type.
"""

from dataclasses import dataclass

# By name: the type, and the one that it is another name for.
TYPES = {
    **{name: (name, name) for name in ("float", "double", "char", "short", "int", "long")},
    **{f"u{name}": (f"unsigned {name}", f"u{name}") for name in ("char", "short", "int", "long")},
    "longdouble": ("long double", "longdouble"),
    "schar": ("signed char", "schar"),
    "longlong": ("long long", "longlong"),
    "ulonglong": ("unsigned long long", "ulonglong"),
    "int8": ("int8_t", "schar"),
    "int16": ("int16_t", "short"),
    "int32": ("int32_t", "int"),
    "int64": ("int64_t", "long"),
    "uint8": ("uint8_t", "uchar"),
    "uint16": ("uint16_t", "ushort"),
    "uint32": ("uint32_t", "uint"),
    "uint64": ("uint64_t", "ulong"),
    "size": ("size_t", "ulong"),
    "ptrdiff": ("ptrdiff_t", "long"),
    "complexf": ("float _Complex", "complexf"),
    "complexd": ("double _Complex", "complexd"),
}

COMPLEX = "complexf complexd"
REAL = "float double longdouble"
SIGNED = "int long longlong"
BITWISE_AMO = "uint ulong ulonglong int32 int64 uint32 uint64"
STANDARD_AMO = f"{SIGNED} {BITWISE_AMO} size ptrdiff"
EXTENDED_AMO = f"float double {STANDARD_AMO}"
WAITED = f"short ushort {STANDARD_AMO}"
NARROW = "uchar ushort int8 int16 uint8 uint16"
RMA = f"{REAL} char schar short {STANDARD_AMO} {NARROW}"
BITWISE_REDUCED = f"{BITWISE_AMO} size {NARROW}"


@dataclass(frozen=True)
class Family:
    name: str
    result: str
    parameters: str
    body: str
    types: str = ""
    has_context: bool = False  # There is also a shmem_ctx_ form. The body names the context `ctx`.
    generic_on: int | None = None  # The parameter that chooses the type, if there is a generic form.


def plain(name: str, result: str, parameters: str, body: str) -> Family:
    return Family(f"shmem_{name}", result, parameters, body)


def remote(name: str, result: str, parameters: str, body: str, types: str) -> Family:
    return Family(f"shmem_@_{name}", result, f"{parameters}, int pe", body, types, True, 0)


def tried(name: str, parameters: str, outcome: str, types: str = "") -> Family:
    return Family(
        f"shmemx_try_{name}", "int", f"shmem_ctx_t ctx, {parameters}, int pe", f"report({outcome})", types
    )


def transfers() -> list[Family]:
    count = "size_t nelems"
    signal = f"{count}, uint64_t* sig_addr, uint64_t signal, int sig_op"
    strides = f"ptrdiff_t dst, ptrdiff_t sst, {count}"
    forms = [
        ("iput", "", strides, "put_strided(ctx, {dest, source, dst, sst, nelems, WIDTH}, pe)"),
        ("iget", "", strides, "get_strided(ctx, {dest, source, dst, sst, nelems, WIDTH}, pe)"),
    ]
    blocks = "ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks"
    forms += [
        (
            f"ib{verb}",
            "",
            blocks,
            f"{verb}_strided(ctx, {{dest, source, dst, sst, nblocks, WIDTH, bsize}}, pe)",
        )
        for verb in ("put", "get")
    ]
    for suffix, mode in (("", "Mode::blocking"), ("_nbi", "Mode::deferred")):
        common = f"ctx, dest, source, bytes_in(nelems, WIDTH), pe, {mode}"
        forms += [
            ("put", suffix, count, f"put({common})"),
            ("get", suffix, count, f"get({common})"),
            ("put", f"_signal{suffix}", signal, f"put_signal({common}, {{sig_addr, signal, sig_op}})"),
        ]
    families = [
        remote(
            "p", "void", "TYPE* dest, TYPE value", "must(put_value(ctx, dest, &value, sizeof value, pe))", RMA
        ),
        remote("g", "TYPE", "const TYPE* source", "read_value(ctx, source, pe, routine)", RMA),
    ]
    for op in ("add", "set"):
        update = f"must(put_signal(ctx, nullptr, nullptr, 0, pe, Mode::deferred, {{sig_addr, signal, SHMEM_SIGNAL_{op.upper()}}}))"
        parameters = "uint64_t* sig_addr, uint64_t signal, int pe"
        families.append(Family(f"shmem_signal_{op}", "void", parameters, update, "", True, 0))
    for verb, suffix, rest, call in forms:
        typed = f"must({call.replace('WIDTH', 'sizeof(TYPE)')})"
        families.append(remote(verb + suffix, "void", f"TYPE* dest, const TYPE* source, {rest}", typed, RMA))
        untyped = f"void* dest, const void* source, {rest}"
        widths = {str(8 * width): width for width in (1, 2, 4, 8, 16)}
        if rest not in (strides, blocks):
            widths["mem"] = 1
            families.append(tried(f"{verb}mem{suffix}", untyped, call.replace("WIDTH", "1")))
        for size, width in widths.items():
            body = f"must({call.replace('WIDTH', str(width))})"
            families.append(
                Family(f"shmem_{verb}{size}{suffix}", "void", f"{untyped}, int pe", body, "", True)
            )
    return families


def atomics() -> list[Family]:
    dest, value = "TYPE* dest", "TYPE* dest, TYPE value"
    old = f"{SIGNED} float double"
    # The fetching and the other name, the parameters, the operation with its operands, and the old names.
    rows = [
        ("fetch", "", "const TYPE* dest", "read, TYPE{}, TYPE{}", EXTENDED_AMO, "fetch", "", old),
        ("swap", "set", value, "write, value, TYPE{}", EXTENDED_AMO, "swap", "set", old),
        (
            "compare_swap",
            "",
            f"{dest}, TYPE cond, TYPE value",
            "swap_if_equal, value, cond",
            STANDARD_AMO,
            "cswap",
            "",
            SIGNED,
        ),
        ("fetch_inc", "inc", dest, "sum, TYPE{1}, TYPE{}", STANDARD_AMO, "finc", "inc", SIGNED),
        ("fetch_add", "add", value, "sum, value, TYPE{}", STANDARD_AMO, "fadd", "add", SIGNED),
        *(
            (f"fetch_{op}", op, value, f"bit_{op}, value, TYPE{{}}", BITWISE_AMO, "", "", "")
            for op in ("and", "or", "xor")
        ),
    ]
    families = []
    for fetching, silent, parameters, operation, types, old_fetching, old_silent, old_types in rows:
        common = f"ctx, dest, pe, AtomicOp::{operation}"
        fetch = f"fetch_value<TYPE>({common}, routine)"
        update = f"atomic<TYPE>({common}, nullptr, Mode::deferred)"
        with_fetch = f"TYPE* fetch, {parameters}"
        deferred = f"must(atomic<TYPE>({common}, fetch, Mode::deferred))"
        families += [
            remote(f"atomic_{fetching}", "TYPE", parameters, fetch, types),
            remote(f"atomic_{fetching}_nbi", "void", with_fetch, deferred, types),
            tried(
                f"@_atomic_{fetching}", with_fetch, f"atomic<TYPE>({common}, fetch, Mode::blocking)", types
            ),
        ]
        if silent:
            families.append(remote(f"atomic_{silent}", "void", parameters, f"must({update})", types))
            families.append(tried(f"@_atomic_{silent}", parameters, update, types))
        for name, result, body in ((old_fetching, "TYPE", fetch), (old_silent, "void", f"must({update})")):
            if name:
                families.append(
                    Family(f"shmem_@_{name}", result, f"{parameters}, int pe", body, old_types, False, 0)
                )
    return families


def waits() -> list[Family]:
    one = "TYPE* ivar, int cmp, TYPE cmp_value"
    single = "WaitSet<TYPE>{routine, ivar, 1, nullptr, cmp, &cmp_value, 0}"
    changed = single.replace(" cmp,", " SHMEM_CMP_NE,") + ".wait_until_all()"
    families = [
        Family("shmem_@_wait_until", "void", one, f"{single}.wait_until_all()", WAITED, False, 0),
        Family("shmem_@_test", "int", one, f"{single}.test_all()", WAITED, False, 0),
        Family("shmem_@_wait", "void", "TYPE* ivar, TYPE cmp_value", changed, f"short {SIGNED}"),
        plain("wait", "void", "long* ivar, long cmp_value", changed.replace("TYPE", "long")),
        plain(
            "wait_until",
            "void",
            one.replace("TYPE", "long"),
            single.replace("TYPE", "long") + ".wait_until_all()",
        ),
        plain("signal_fetch", "uint64_t", "const uint64_t* sig_addr", "fetch_signal(sig_addr, routine)"),
        plain(
            "signal_wait_until",
            "uint64_t",
            "uint64_t* sig_addr, int cmp, uint64_t cmp_value",
            "await_signal(sig_addr, cmp, cmp_value, routine)",
        ),
    ]
    for verb, of_all in (("wait_until", "void"), ("test", "int")):
        for which, result in (("all", of_all), ("any", "size_t"), ("some", "size_t")):
            indices = "indices" if which == "some" else ""
            for suffix, last, values in (
                ("", "TYPE cmp_value", "&cmp_value, 0"),
                ("_vector", "const TYPE* cmp_values", "cmp_values, 1"),
            ):
                parameters = f"TYPE* ivars, size_t nelems, {indices and 'size_t* indices, '}const int* status, int cmp, {last}"
                body = f"WaitSet<TYPE>{{routine, ivars, nelems, status, cmp, {values}}}.{verb}_{which}({indices})"
                families.append(
                    Family(f"shmem_@_{verb}_{which}{suffix}", result, parameters, body, WAITED, False, 0)
                )
    return families


def collectives() -> list[Family]:
    active = "int PE_start, int logPE_stride, int PE_size"
    on_set = (
        "on_active_set({PE_start, logPE_stride, PE_size, pSync}, routine, [&](Team& it) { return CALL; })"
    )
    on_team = "on_team(team, routine, [&](Team& it) { return CALL; })"
    size = "bytes_in(nelems, WIDTH)"
    moves = [
        ("broadcast", "size_t nelems, int PE_root", f"broadcast(it, dest, source, {size}, PE_root, AT_ROOT)"),
        ("collect", "size_t nelems", f"collect(it, dest, source, {size})"),
        ("fcollect", "size_t nelems", f"collect_equal(it, dest, source, {size})"),
        ("alltoall", "size_t nelems", "all_to_all(it, {dest, source, 1, 1, nelems, WIDTH})"),
        (
            "alltoalls",
            "ptrdiff_t dst, ptrdiff_t sst, size_t nelems",
            "all_to_all(it, {dest, source, dst, sst, nelems, WIDTH})",
        ),
    ]
    families = [
        plain("barrier_all", "void", "", "must(barrier_all())"),
        plain("sync_all", "void", "", "must(sync_all())"),
        plain("team_sync", "int", "shmem_team_t team", on_team.replace("CALL", "sync(it)")),
        plain("sync", "void", f"{active}, long* pSync", on_set.replace("CALL", "sync(it)")),
        plain("barrier", "void", f"{active}, long* pSync", on_set.replace("CALL", "barrier(it)")),
    ]
    for name, rest, call in moves:
        body = on_team.replace("CALL", call.replace("AT_ROOT", "true"))
        typed = f"shmem_team_t team, TYPE* dest, const TYPE* source, {rest}"
        families.append(
            Family(f"shmem_@_{name}", "int", typed, body.replace("WIDTH", "sizeof(TYPE)"), RMA, False, 1)
        )
        families.append(plain(f"{name}mem", "int", typed.replace("TYPE", "void"), body.replace("WIDTH", "1")))
        for width in (4, 8):
            body = on_set.replace("CALL", call.replace("AT_ROOT", "false").replace("WIDTH", str(width)))
            families.append(
                plain(
                    f"{name}{8 * width}",
                    "void",
                    f"void* dest, const void* source, {rest}, {active}, long* pSync",
                    body,
                )
            )
    for name, kind in (("inscan", "scan"), ("exscan", "exclusive_scan")):
        body = on_team.replace("CALL", f"sum_scan(it, dest, source, nelems, Collective::Kind::{kind})")
        typed = "shmem_team_t team, TYPE* dest, const TYPE* source, size_t nelems"
        families.append(Family(f"shmem_@_sum_{name}", "int", typed, body, f"{RMA} {COMPLEX}", False, 1))
    old = f"short {SIGNED}"
    reductions = [
        *((op, BITWISE_REDUCED, f"{old} uchar ushort uint ulong ulonglong") for op in ("and", "or", "xor")),
        *((op, RMA, f"{old} {REAL} ushort uint ulong ulonglong") for op in ("max", "min")),
        *(
            (op, f"{RMA} {COMPLEX}", f"{old} {REAL} {COMPLEX} ushort uint ulong ulonglong")
            for op in ("sum", "prod")
        ),
    ]
    for op, types, old_types in reductions:
        name = f"bit_{op}" if op in ("and", "or", "xor") else op.replace("prod", "product")
        call = f"reduce(it, dest, source, static_cast<size_t>(nreduce), sennit::ReduceOp::{name})"
        data = "TYPE* dest, const TYPE* source"
        families += [
            Family(
                f"shmem_@_{op}_reduce",
                "int",
                f"shmem_team_t team, {data}, size_t nreduce",
                on_team.replace("CALL", call),
                types,
                False,
                1,
            ),
            Family(
                f"shmem_@_{op}_to_all",
                "void",
                f"{data}, int nreduce, {active}, TYPE* pWrk, long* pSync",
                on_set.replace("CALL", call),
                old_types,
            ),
        ]
    return families


def teams() -> list[Family]:
    team = "shmem_team_t team"

    def product(name: str) -> str:
        return f"const shmem_team_config_t* {name}_config, long {name}_mask, shmem_team_t* {name}_team"

    return [
        plain("team_my_pe", "int", team, "team == SHMEM_TEAM_INVALID ? -1 : team_of(team).me"),
        plain("team_n_pes", "int", team, "team == SHMEM_TEAM_INVALID ? -1 : team_of(team).size"),
        plain(
            "team_get_config",
            "int",
            f"{team}, long config_mask, shmem_team_config_t* config",
            "read_config(team, config_mask, config)",
        ),
        plain(
            "team_translate_pe",
            "int",
            "shmem_team_t src_team, int src_pe, shmem_team_t dest_team",
            "translate_pe(src_team, src_pe, dest_team)",
        ),
        plain(
            "team_split_strided",
            "int",
            f"shmem_team_t parent, int start, int stride, int size, {product('new')}",
            "split_strided(parent, start, stride, size, {new_config, new_mask, new_team})",
        ),
        plain(
            "team_split_2d",
            "int",
            f"shmem_team_t parent, int xrange, {product('x')}, {product('y')}",
            "split_2d(parent, xrange, {x_config, x_mask, x_team}, {y_config, y_mask, y_team})",
        ),
        plain("team_destroy", "void", team, "must(destroy_team(team))"),
        plain(
            "team_create_ctx", "int", f"{team}, long options, shmem_ctx_t* made", "create_context(team, made)"
        ),
        plain(
            "ctx_create", "int", "long options, shmem_ctx_t* made", "create_context(SHMEM_TEAM_WORLD, made)"
        ),
        plain("ctx_destroy", "void", "shmem_ctx_t ctx", "must(destroy_context(ctx))"),
        plain("ctx_get_team", "int", "shmem_ctx_t ctx, shmem_team_t* team", "team_of_context(ctx, team)"),
        Family("shmem_quiet", "void", "", "must(forgiving(quiet(ctx)))", "", True),
        Family(
            "shmem_pe_quiet",
            "void",
            "const int* target_pes, size_t npes",
            "must(npes > 0 ? forgiving(quiet(ctx)) : Outcome())",
            "",
            True,
        ),
        plain(
            "team_ptr",
            "void*",
            f"{team}, const void* dest, int pe",
            "pointer_to(dest, translate_pe(team, pe, SHMEM_TEAM_WORLD))",
        ),
        # A session only gives hints.
        plain(
            "ctx_session_start",
            "void",
            "shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t* config, long config_mask",
            "",
        ),
        plain("ctx_session_stop", "void", "shmem_ctx_t ctx", ""),
        Family("shmem_fence", "void", "", "must(forgiving(fence(ctx)))", "", True),
    ]


def others() -> list[Family]:
    rows = [
        ("shmem_init", "void", "", "must(start(SHMEM_THREAD_SINGLE))"),
        (
            "start_pes",
            "void",
            "int npes",
            "must(running != nullptr ? Outcome() : start(SHMEM_THREAD_SINGLE))",
        ),
        ("shmem_query_initialized", "void", "int* initialized", "*initialized = is_running() ? 1 : 0"),
        ("shmem_init_thread", "int", "int requested, int* provided", "start_threaded(requested, provided)"),
        ("shmem_query_thread", "void", "int* provided", "*provided = job().thread_level"),
        ("shmem_finalize", "void", "", "must(finish())"),
        ("shmem_global_exit", "SHMEM_NORETURN_ void", "int status", "exit_globally(status)"),
        ("shmem_my_pe _my_pe", "int", "", "own_or_parents_job().me"),
        ("shmem_n_pes _num_pes", "int", "", "own_or_parents_job().size"),
        ("shmem_pe_accessible", "int", "int pe", "is_accessible(pe)"),
        (
            "shmem_addr_accessible",
            "int",
            "const void* addr, int pe",
            "is_accessible(pe) && job().segment_of(addr, 1)",
        ),
        ("shmem_ptr", "void*", "const void* dest, int pe", "pointer_to(dest, pe)"),
        (
            "shmem_info_get_version",
            "void",
            "int* major, int* minor",
            "*major = SHMEM_MAJOR_VERSION, *minor = SHMEM_MINOR_VERSION",
        ),
        (
            "shmem_info_get_name",
            "void",
            "char* name",
            "std::memcpy(name, SHMEM_VENDOR_STRING, sizeof SHMEM_VENDOR_STRING)",
        ),
        ("shmem_malloc shmalloc", "void*", "size_t size", "allocate(size, 0, false, routine)"),
        ("shmem_malloc_with_hints", "void*", "size_t size, long hints", "allocate(size, 0, false, routine)"),
        (
            "shmem_calloc",
            "void*",
            "size_t count, size_t size",
            "allocate(bytes_in(count, size), 0, true, routine)",
        ),
        (
            "shmem_align shmemalign",
            "void*",
            "size_t alignment, size_t size",
            "allocate(size, alignment, false, routine)",
        ),
        ("shmem_realloc shrealloc", "void*", "void* ptr, size_t size", "reallocate(ptr, size, routine)"),
        ("shmem_free shfree", "void", "void* ptr", "must(release(job().allocator, ptr))"),
        ("shmem_set_lock", "void", "long* lock", "must(set_lock(lock))"),
        ("shmem_test_lock", "int", "long* lock", "test_lock(lock, routine)"),
        ("shmem_clear_lock", "void", "long* lock", "must(clear_lock(lock))"),
        ("shmem_pcontrol", "void", "int level, ...", ""),
        ("shmem_clear_cache_inv shmem_set_cache_inv shmem_udcflush", "void", "", ""),
        ("shmem_clear_cache_line_inv shmem_set_cache_line_inv shmem_udcflush_line", "void", "void* dest", ""),
    ]
    return [Family(name, *row[1:]) for row in rows for name in row[0].split()]


FAMILIES = [*others(), *teams(), *transfers(), *atomics(), *waits(), *collectives()]

# These have a deprecated form with a leading underscore.
OLD_CONSTANTS = [
    *("MAJOR_VERSION", "MINOR_VERSION", "MAX_NAME_LEN", "VENDOR_STRING", "SYNC_VALUE"),
    *(f"{name}_SYNC_SIZE" for name in ("BARRIER", "BCAST", "COLLECT", "REDUCE")),
    "REDUCE_MIN_WRKDATA_SIZE",
    *(f"CMP_{name}" for name in ("EQ", "NE", "GT", "GE", "LT", "LE")),
]
