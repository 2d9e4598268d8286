"""The checker's own errors would hide everyone else's, so it is checked by independent means."""

import dataclasses
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gmpy2
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jax_ops.__main__ import main
from jax_ops.checks.accuracy import oracle, storage, ulp
from jax_ops.checks.accuracy.arithmetic import MPFR, precision
from jax_ops.checks.accuracy.cases import Case
from jax_ops.checks.accuracy.check import Checker
from jax_ops.checks.accuracy.complex_definitions import COMPLEX_DEFINITIONS
from jax_ops.checks.accuracy.definitions import DEFINITIONS
from jax_ops.checks.accuracy.formats import Floats, format_of, split_parts, to_operands
from jax_ops.checks.accuracy.sampling import Sampler, all_tuples
from jax_ops.checks.accuracy.searches import near_multiples_of_half_pi, thresholds
from jax_ops.checks.accuracy.sweep import sweep
from jax_ops.checks.accuracy.sweep_screen import BINADE, CHUNK, brackets
from jax_ops.checks.catalog import ENTRIES
from jax_ops.ops import OPS

FLOAT32, FLOAT64 = format_of(np.dtype("float32")), format_of(np.dtype("float64"))
BINADE_OF_ONE, NEGATIVE = 127, 256
# A costly definition has no float64 form. Its own tests check it against another library.
NOT_NATIVE = [name for name, each in DEFINITIONS.items() if not each.native and each.cost == 1]
SMOOTH = [name for name in NOT_NATIVE if not DEFINITIONS[name].rounds_alike]
INVERSES = ["asin", "acos", "atan", "asinh", "acosh", "atanh"]


def row(*values: float) -> Floats:
    return np.array(values, np.float64)


def sampler(count: int, format: Any = FLOAT32) -> Sampler:
    return Sampler(format, np.random.default_rng(0), count)


def with_last_bit_flipped(function: Callable[..., Any], where: Callable[..., Any]) -> Any:
    def planted(x: jax.Array) -> jax.Array:
        bits = jax.lax.bitcast_convert_type(function(x), f"uint{8 * x.dtype.itemsize}")
        return jax.lax.bitcast_convert_type(bits ^ where(x).astype(bits.dtype), x.dtype)

    return planted


@pytest.mark.parametrize(
    ("dtype", "exact", "got", "error"),
    [
        ("float32", 1.0, 1 + 2**-23, 1),
        ("float32", 1.0, 1 - 2**-24, 1),
        ("float32", 1 + 2**-25, 1.0, 0.25),
        ("float32", 2 - 2**-25, 2.0, 0.25),
        ("float32", 2.0**-150, 2.0**-148, 1.5),
        ("float32", 0.0, 2.0**-149, 1),
        ("float32", FLOAT32.largest, math.inf, 1),
        ("float32", 1e60, math.inf, 0),
        ("float32", math.inf, FLOAT32.largest, math.inf),
        ("float32", math.inf, -math.inf, math.inf),
        ("float32", math.nan, math.nan, 0),
        ("float32", math.nan, 1.0, math.inf),
        ("float32", 1.0, math.nan, math.inf),
        ("bfloat16", 3.0, 3.0625, 4),
        ("float8_e4m3fn", 464.0, 448.0, 0.5),
        ("float8_e4m3fn", 465.0, math.nan, 0),
        ("float8_e4m3fn", 448.0, math.nan, 1),
    ],
)
def test_ulp_error(dtype: str, exact: float, got: float, error: float) -> None:
    format = format_of(jnp.dtype(dtype))
    assert ulp.ulp_error(row(got), ulp.Exact.from_float64(format, row(exact))) == error


def test_absolute_error_is_in_ulp_of_one() -> None:
    exact = ulp.Exact.from_float64(FLOAT32, row(2**-40))
    assert ulp.ulp_error(row(2**-40 + 2**-22), exact, absolute=True) == 2


def test_norm_error_is_in_ulp_of_the_modulus() -> None:
    exact = [ulp.Exact.from_float64(FLOAT32, row(part)) for part in (3, 3)]
    assert ulp.norm_error([row(3 + 3 * 2**-21), row(3 - 4 * 2**-21)], exact) == 5


def test_a_tie_must_go_to_even() -> None:
    exact = ulp.Exact.from_float64(FLOAT32, row(1 + 2**-24, 1 + 2**-24))
    even, odd = ulp.rounding_error(row(1, 1 + 2**-23), exact)
    assert even == 0.5 < odd


def test_bounds_of_one_are_strict_in_float64() -> None:
    case = Case(OPS["exp"], np.dtype("float64"))
    errors = case.expect(row(0, 0, 0)[None]).error_of([row(1, 1 - 2**-53, 1 + 2**-52)])
    assert [case.allows(error) for error in errors] == [True, False, False]


def test_the_sign_of_zero_counts() -> None:
    case = Case(OPS["exp"], np.dtype("float64"))
    errors = case.expect(row(-1e300, -1e300)[None]).error_of([row(0.0, -0.0)])
    assert errors.tolist() == [0, math.inf]


@pytest.mark.parametrize(
    ("name", "format", "point", "want"),
    [
        ("gelu", FLOAT32, [2.0**-149], 2.0**-149),
        ("silu", FLOAT32, [-3 * 2.0**-149], -(2.0**-149)),
        ("sigmoid", FLOAT32, [3 * 2.0**-23], 0.5 + 2.0**-24),
        ("exp2", FLOAT32, [-150.0], 0.0),
        ("exp", FLOAT64, [1e308], math.inf),
        ("fma", FLOAT64, [2.0**900 * (1 + 2**-52), 1.5, -(2.0**-1074)], 2.0**900 * (1.5 + 2**-52)),
    ],
)
def test_oracle_decides_near_ties(name: str, format: Any, point: list[float], want: float) -> None:
    assert oracle.exact_value(DEFINITIONS[name], format, row(*point)[:, None]).rounded() == want


@pytest.mark.parametrize("name", NOT_NATIVE)
def test_float64_screen_agrees_with_mpfr(name: str) -> None:
    definition, draw = DEFINITIONS[name], sampler(150)
    rows = [[draw.mixed(), draw.moderate(), draw.uniform(-15, 15)] for _ in definition.partials]
    points = FLOAT32.round(np.block(rows))
    points = np.where(np.isnan(points), np.nan, points)
    for formula in (definition.value, *definition.partials):
        exact = oracle.decide(formula, FLOAT32, points)
        screened = oracle.screen(formula, points)
        finite = np.isfinite(exact.rounded())
        assert ulp.same_bits(FLOAT32.round(screened), exact.rounded())[~finite].all()
        absolute: Any = name == "logaddexp" and formula is definition.value
        if definition.minimum_at is not None and formula is not definition.value:
            absolute = abs(points[0] - definition.minimum_at) <= 0.25
        if name in ("gammaln", "digamma") and formula is not DEFINITIONS["digamma"].partials[0]:
            absolute = abs(screened) < 1
        errors = ulp.ulp_error(screened, exact, absolute)
        assert errors[finite].max() < 2**24 * oracle.SCREEN_ERROR / 4


@pytest.mark.parametrize("name", NOT_NATIVE)
def test_partials_are_the_slopes_of_the_value(name: str) -> None:
    definition, draw = DEFINITIONS[name], sampler(40)
    with precision(400), np.errstate(all="ignore"):
        points = MPFR.number(np.array([draw.uniform(-3, 3) for _ in definition.partials]))
        step = gmpy2.exp2(-150)
        for argument, partial in enumerate(definition.partials):
            moved = points.copy()
            moved[argument] += step
            rise = definition.value(MPFR, *moved) - definition.value(MPFR, *points)
            slope = np.broadcast_to(rise / step, draw.count).astype(float)
            stated = np.broadcast_to(partial(MPFR, *points), draw.count).astype(float)
            inside = ~np.isnan(slope)
            assert inside.sum() >= 5
            np.testing.assert_allclose(stated[inside], slope[inside], rtol=1e-15)


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh", "silu", "mish"])
def test_minimum_of_activation(name: str) -> None:
    definition = DEFINITIONS[name]
    assert abs(oracle.screen(definition.partials[0], np.array([[definition.minimum_at]]))) < 1e-15


@pytest.mark.parametrize("name", [n for n, d in COMPLEX_DEFINITIONS.items() if d.special] + ["pow"])
def test_complex_formulas_agree_with_mpc(name: str) -> None:
    definition, draw = COMPLEX_DEFINITIONS[name], sampler(60)
    rows = 4 if name in ("multiply", "divide", "pow") else 2
    points = np.array([draw.log_uniform(-20, 3) for _ in range(rows)])
    real, imag = (part.rounded() for part in oracle.exact_parts(definition, FLOAT64, points))
    with precision(300):
        operands = zip(*to_operands(points, np.dtype(complex)), strict=True)
        want = [complex((definition.special or pow)(*map(gmpy2.mpc, each))) for each in operands]
    assert (real + 1j * imag).tolist() == want


@pytest.mark.parametrize(
    "name", ["sqrt", "exp", "log", "sinh", "cosh", "tanh", "sin", "cos", "tan", *INVERSES]
)
def test_complex_special_values_are_those_of_c(name: str) -> None:
    op = dataclasses.replace(OPS["exp"], name=name)
    case, points = (
        Case(op, np.dtype(complex)),
        all_tuples(row(0, -0.0, 2, -2, np.inf, -np.inf, np.nan), 2),
    )
    with np.errstate(all="ignore"):
        got = getattr(np, name)(*to_operands(points, case.dtype))
    errors = case.expect(points).error_of(split_parts(got))
    assert points[:, errors > case.bound].T.tolist() == []


@pytest.mark.parametrize("name", INVERSES)
def test_complex_slopes_are_those_of_mpc(name: str) -> None:
    definition, draw = COMPLEX_DEFINITIONS[name], sampler(20)
    with precision(300):
        x, y = MPFR.number(np.array([draw.log_uniform(-8, 3), draw.log_uniform(-8, 3)]))
        step = gmpy2.exp2(-120)
        for z, *stated in zip(map(gmpy2.mpc, x, y), *definition.slope(x, y), strict=True):
            slope = (definition.special(z + step) - definition.special(z)) / step
            assert abs(gmpy2.mpc(*stated) / slope - 1) < 1e-30


def test_a_complex_derivative_is_held_to_its_bound() -> None:
    case = Case(OPS["asin"], np.dtype("complex64"), 0)
    sound, broken = Checker(
        case, case.op.function, lambda z: OPS["asin"].function(z) * 1.000001
    ).search(80)
    assert sound.holds
    assert not broken.holds


def test_searches_find_thresholds_and_worst_reductions() -> None:
    found = thresholds(DEFINITIONS["exp"].value, FLOAT32)
    assert {float.fromhex("0x1.62e42ep+6"), float.fromhex("-0x1.9fe368p+6")} <= set(found)
    assert 6381956970095103 * 2.0**797 in near_multiples_of_half_pi(FLOAT64)


def test_sampling_catches_a_planted_bit() -> None:
    case = Case(OPS["exp"], np.dtype("float32"))
    planted = with_last_bit_flipped(case.op.function, lambda x: (x > 88.72) & (x < 88.7201))
    sound, broken = Checker(case, case.op.function, planted).search(20_000)
    assert sound.holds
    assert not broken.holds


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "bfloat16", "float16"])
def test_trying_every_input_catches_one_planted_bit(dtype: str) -> None:
    case = Case(OPS["exp"], jnp.dtype(dtype))
    planted = with_last_bit_flipped(case.op.function, lambda x: x == 1.375)
    (broken,) = Checker(case, planted).search(1)
    assert broken.points[0, broken.errors > case.bound].tolist() == [1.375]


@pytest.mark.parametrize(
    ("binade", "offset"),
    [(BINADE_OF_ONE, 1_234_567), (60, BINADE - 1), (NEGATIVE + 140, 77)],
    ids=["interpolated", "rounds-to-one", "underflows"],
)
def test_sweep_catches_one_planted_bit(binade: int, offset: int) -> None:
    x = np.uint32(binade * BINADE + offset).view(np.float32)
    result = sweep("exp", with_last_bit_flipped(OPS["exp"].function, lambda v: v == x), [binade])
    assert (result.inputs, result.miss_count) == (BINADE, 1)
    assert [miss.input for miss in result.misses] == [[x]]


def test_sweep_catches_a_planted_bit_that_only_mpfr_can_see() -> None:
    sound = sweep("exp", OPS["exp"].function, [BINADE_OF_ONE])
    x, _ = sound.hardest[0]
    planted = with_last_bit_flipped(OPS["exp"].function, lambda v: v == x)
    broken = sweep("exp", planted, [BINADE_OF_ONE])
    assert (sound.miss_count, [miss.input for miss in broken.misses]) == (0, [[x]])


def test_sweep_holds_a_looser_bound() -> None:
    binade, digamma = BINADE_OF_ONE + 5, OPS["digamma"].function
    sound = sweep("digamma", digamma, [binade])
    assert sound.miss_count == 0
    assert 0.5 < sound.worst_error < 1
    broken = sweep("digamma", lambda x: digamma(x) + (x == 40) * 2.0**-21, [binade])  # 2 ULP.
    assert (broken.miss_count, [miss.input for miss in broken.misses]) == (1, [[40]])


@pytest.mark.parametrize("name", [name for name in SMOOTH if len(DEFINITIONS[name].partials) == 1])
def test_sweep_brackets_hold_the_right_result(name: str) -> None:
    rng = np.random.default_rng(0)
    for binade in (0, 114, BINADE_OF_ONE - 1, NEGATIVE + 130, 230):
        ends, bits = [], []
        with np.errstate(all="ignore"):
            for chunk, bracket in enumerate(brackets(name, binade)):
                offsets = rng.integers(CHUNK, size=2)
                ends.append([np.broadcast_to(end, CHUNK)[offsets] for end in bracket])
                bits.append(binade * BINADE + chunk * CHUNK + offsets)
        x = FLOAT32.from_bits(np.concatenate(bits))
        want = oracle.exact_value(DEFINITIONS[name], FLOAT32, x[None]).rounded()
        low, high = np.hstack(ends).astype(float)
        assert (ulp.same_bits(want, low) | ulp.same_bits(want, high)).all()
        assert ulp.same_bits(low, high).mean() > 0.99


def test_a_saved_sweep_counts_only_for_its_build(tmp_path: Path) -> None:
    result = sweep("exp", jnp.exp, [BINADE_OF_ONE])
    storage.save_sweep(tmp_path, result, storage.build_fingerprint())
    assert storage.load_sweep(tmp_path, "exp", storage.build_fingerprint()) == result
    assert storage.load_sweep(tmp_path, "exp", "another build") is None
    (tmp_path / "exp.json").write_text('{"build": ')
    assert storage.load_sweep(tmp_path, "exp", storage.build_fingerprint()) is None


def run_command(*arguments: object) -> int:
    return main(["accuracy", *map(str, arguments)])


def test_command_reports_and_plots(tmp_path: Path) -> None:
    outputs = ["--json", tmp_path / "out.json", "--plot", tmp_path]
    assert run_command("--op", "exp", "--dtype", "float32", "--samples", 200, *outputs) == 0
    value, derivative = json.loads((tmp_path / "out.json").read_text())["measurements"]
    assert value["jax_ops"]["error"] <= 0.5 < float(value["stock"]["error"])
    assert derivative["quantity"] == "grad0"
    assert (tmp_path / "exp.png").read_bytes().startswith(b"\x89PNG")


def test_command_fails_on_a_breach(monkeypatch: pytest.MonkeyPatch, capsys: Any) -> None:
    monkeypatch.setattr(ENTRIES["exp"], "op", dataclasses.replace(OPS["exp"], function=jnp.exp))
    assert run_command("--op", "exp", "--dtype", "float32", "--samples", 200) == 1
    assert "exp-float32-value breaks its bound of 0.5 ULP:\n  at -0x1." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--op", "expp"], "did you mean exp"),
        (["--dtype", "int4"], "no dtype named 'int4'"),
        (["--samples", "0"], "must be positive"),
        (["--resume", "saved"], "need --exhaustive"),
        (["--exhaustive", "--dtype", "float64"], "covers unary functions in float32"),
    ],
)
def test_command_explains_bad_options(arguments: list[str], message: str, capsys: Any) -> None:
    assert run_command(*arguments) == 2
    assert message in capsys.readouterr().err
