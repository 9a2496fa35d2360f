# SPDX-License-Identifier: GPL-3.0-or-later
"""The estimators' accuracy on arrays drawn by the tests' NumPy model, from seeds no test uses."""
from typing import Any, Iterator

import numpy as np

from common import TILES, row

from array_model import (Array, db, gaussian, link_bound_db, misalignment_db, misalignments, panel,
                         rayleigh, tile)
from gnuradio import tddcal

COUPLINGS = {"Rayleigh": rayleigh, "panel": panel}


def generators(count: int) -> Iterator[np.random.Generator]:
    return (np.random.default_rng(seed) for seed in range(5000, 5000 + count))


def solve(rng: Any, array: Array, snr_db: float, layout: Any = None, method: str = "sbl") -> Any:
    noise_var = array.noise_var(snr_db)
    groups = (layout.groups, layout.pilots) if layout else ()
    return tddcal.calibrate(array.observe(rng, noise_var, *groups, dtype=np.complex64), method,
                            noise_var, layout, frequencies=array.frequencies)


def honesty(pairs: list[tuple[Any, Array]]) -> str:
    ratios = np.concatenate([(abs(found.f - array.f)[:, 1:] / found.std[:, 1:]).ravel()
                             for found, array in pairs])
    return (f"error {db(np.mean(ratios ** 2)):+.1f} dB over std, "
            f"{100 * np.mean(ratios ** 2 < -np.log(0.05)):.0f}% covered")


def told_the_delays_db(array: Array, noise_var: float) -> float:
    """The CRB on misalignment if every chain's delay and echo delays are known, and only its
    gain and the amplitudes of its echoes are not."""
    rows, antennas = array.f.shape
    slopes = np.concatenate([np.ones((rows, antennas, 1)), *array.echo_slopes], axis=2)
    power = abs(array.f) ** 2
    w = abs(array.H) ** 2 * power[:, None] * power[..., None] / (power[:, None] + power[..., None])
    laplacian = (np.eye(antennas) * w.sum(2)[..., None] - w) / noise_var
    share = power / power.sum(1, keepdims=True)
    felt = np.eye(antennas) * share[..., None] - share[:, None] * share[..., None]
    size = antennas * slopes.shape[2]
    information, cost = (
        np.einsum("kia,kij,kjb->iajb", slopes.conj(), form, slopes).reshape(size, -1)
        for form in (laplacian, felt / rows))
    return db(np.trace(np.linalg.pinv(information, 1e-11, hermitian=True) @ cost).real)


def band(name: str, snr_db: float, target: str, count: int = 20, **options: Any) -> dict:
    pairs = [(solve(rng, array := Array.band(rng, 16, **options), snr_db), array)
             for rng in generators(count)]
    errors = np.array([misalignment_db(found.f, array.f) for found, array in pairs])
    gains = [link_bound_db(array, array.noise_var(snr_db)) for _, array in pairs] - errors
    behind = errors - [told_the_delays_db(array, array.noise_var(snr_db)) for _, array in pairs]
    return row(f"16 x 600, {name}, {snr_db} dB",
               f"{np.median(gains):.1f} dB under the CRB (least {gains.min():.1f}), "
               f"{np.median(behind):.1f} dB over known delays; {honesty(pairs)}", target)


def bands() -> Iterator[dict]:
    for name, coupling in COUPLINGS.items():
        yield from (band(name, snr_db, "12 dB", coupling=coupling) for snr_db in (0, 10, 30))
    yield band("Rayleigh, fading echoes of 0.3", 10, "12 dB", level=0.3, fading=True)
    yield band("echoes at 40 samples, skews of 15", 35, "-0.3 dB", echo=40, skew=15)


def grouped_bound_db(array: Array, noise_var: float, layout: Any, step: int = 1) -> float:
    return db(np.mean([np.trace(tddcal.crb(f, H, noise_var, layout, constraint="npc")).real
                       / np.vdot(f, f).real for f, H in zip(array.f[::step], array.H[::step])]))


def nulls() -> Iterator[dict]:
    for snr_db in (0, 10, 20):
        worst = []
        for index, rng in enumerate(generators(200)):
            array = Array.band(rng, 16, 600, (rayleigh, panel)[index % 2], fading=True, level=0.6)
            found = solve(rng, array, snr_db)
            true = array.f / array.f[:, [found.reference]]
            beyond = (abs(found.f - true) > 7 * found.std + 1e-9) & found.usable
            worst += list((found.std / abs(found.f))[beyond & found.converged[:, None]])
        least = f"; their std is at least {min(worst):.0%} of f" if worst else ""
        yield row(f"16 x 600, fading echoes of 0.6, {snr_db} dB, 200 arrays",
                  f"{len(worst)} of {200 * 600 * 15:,} coefficients are beyond 7 std{least}")


def twelve_slots() -> Iterator[dict]:
    for (name, coupling), preset in zip(COUPLINGS.items(), ("fewest", "fewest-interleaved")):
        layout = tddcal.Grouping.preset(preset, 64)
        arrays = [(rng, Array.band(rng, 64, coupling=coupling)) for rng in generators(3)]
        bounds = np.array([grouped_bound_db(array, array.noise_var(30), layout, 2)
                           for _, array in arrays])
        for method, snr_db, target in (("aml", 50, "-1 dB"), ("sbl", 30, "12 dB"), ("sbl", 15, ""),
                                       ("sbl", 0, "honest or unusable")):
            pairs = [(solve(rng, array, snr_db, layout, method), array) for rng, array in arrays]
            figure = f"{sum(not found.valid for found, _ in pairs)} of 3 unusable"
            if all(found.usable.all() for found, _ in pairs):
                gain = bounds + 30 - snr_db - [misalignment_db(one.f, true.f)
                                               for one, true in pairs]
                figure = f"at least {gain.min():.1f} dB under the CRB; {honesty(pairs)}"
            yield row(f"64 x 600 in 12 slots, {name}, {method}, {snr_db} dB "
                      f"(CRB {bounds.mean() + 30 - snr_db:.0f} dB)", figure, target)


def against_bound(method: str, bound: Any, coupling: Any, antennas: int, preset: str,
                  snr_db: float) -> str:
    layout, ratios = tddcal.Grouping.preset(preset, antennas), []
    for rng in generators(12):
        array = Array.unrelated(rng, antennas, 1, coupling)
        noise_var, Y = array.noise_var(snr_db), array.observe(rng, 0, layout.groups, layout.pilots)
        f = tddcal.calibrate(Y + np.sqrt(noise_var) * gaussian(rng, 2000, *Y.shape[1:]), method,
                             noise_var, layout).f
        ratios.append(db(np.mean(abs(f - array.f) ** 2) * antennas
                         / np.trace(bound(array.f[0], array.H[0], noise_var, layout)).real))
    return f"{np.median(ratios):+.1f} dB ({min(ratios):+.1f} to {max(ratios):+.1f})"


def rows_alone() -> Iterator[dict]:
    for preset in ("single", "orthogonal"):
        yield row(f"AML over the CRB, 16 antennas, {preset}, 20 dB",
                  against_bound("aml", tddcal.crb, rayleigh, 16, preset, 20), "0.5 dB")
    for snr_db in (5, 10, 20):
        for name, bound, target in (("CRB", tddcal.crb, ""), ("mCRB", tddcal.mcrb, "1 dB")):
            yield row(f"VB over the {name}, 16 antennas, {snr_db} dB",
                      against_bound("vb", bound, rayleigh, 16, "single", snr_db), target)
    if not TILES.is_dir():
        return
    coupling = tile(TILES / "tile_32.s32p")
    yield row("VB over the mCRB, 32-port tile, 20 dB",
              against_bound("vb", tddcal.mcrb, coupling, 32, "single", 20), "1 dB")
    rng = next(generators(1))
    array = Array.unrelated(rng, 32, 1000, coupling)
    for snr_db, target in ((20, "sbl 0.7 dB"), (5, "sbl 1.5 dB")):
        found = {method: solve(rng, array, snr_db, None, method) for method in ("vb", "aml", "sbl")}
        bound = link_bound_db(array, array.noise_var(snr_db))
        yield row(f"Over the CRB on the 32-port tile, unrelated rows, {snr_db} dB", ", ".join(
            f"{method} {misalignment_db(one.f, array.f) - bound:+.1f} dB"
            for method, one in found.items()) + f"; {honesty([(found['sbl'], array)])}", target)


def faults() -> Iterator[dict]:
    right, broken, healthy, alarms = 0, [], [], 0
    for count, rng in enumerate(generators(1000)):
        array = Array.band(rng, 16, 600 if count < 100 else 200, (rayleigh, panel)[count % 2])
        noise_var = array.noise_var(rng.uniform(15, 40))
        Y, options = array.observe(rng, noise_var), {"frequencies": array.frequencies}
        whole = tddcal.calibrate(Y, noise_var=noise_var, **options)
        alarms += tddcal.assess(whole).alarm or bool(whole.findings)
        if count >= 100:
            continue
        deaf, to, source = 1 + rng.permutation(15)[:3]
        Y[:, :, 0], Y[:, deaf] = np.sqrt(noise_var) * gaussian(rng, 2, 600, 16)
        Y[:, to, source] += np.sqrt(array.link_power * 10 ** rng.uniform(0, 3)) * gaussian(rng, 600)
        found = tddcal.calibrate(Y, noise_var=noise_var, **options)
        right += list(np.flatnonzero(~found.usable)) == [0, deaf]
        for errors, one in ((broken, found), (healthy, whole)):
            errors.append(misalignment_db(one.f[:, found.usable], array.f[:, found.usable]))
    loss = np.subtract(broken, healthy)
    yield row("Dead reference, deaf receiver and jammed link, 15 to 40 dB",
              f"exactly those two unusable in {right} of 100; the rest lose {loss.mean():.1f} dB "
              f"(most {loss.max():.1f})", "3 dB")
    yield row("Alarms or findings on healthy arrays, 15 to 40 dB", f"{alarms} of 1,000", "1%")


def tracking() -> Iterator[dict]:
    for snr_db in (0, 20):
        alone, tracked, pairs, flagged = [], [], [], 0
        for rng in generators(20):
            first, tracker = Array.band(rng, 16), tddcal.Tracker()
            for _ in range(20):
                found = solve(rng, array := first.moved(rng), snr_db)
                alone.append(misalignments(found.f, array.f).mean())
                found = tracker.update(found)
            tracked.append(misalignments(found.f, array.f).mean())
            pairs.append((found, array))
            antenna = rng.integers(16)
            array = first.moved(rng, np.where(np.arange(16) == antenna, 1j, 1))
            found = tracker.update(solve(rng, array, snr_db))
            flagged += [one.antenna for one in found.findings] == [antenna] \
                and (abs(found.f - array.f) <= 5 * found.std)[:, 1:].all()
        yield row(f"Twenty rounds over one, {snr_db} dB",
                  f"{db(np.mean(alone) / np.mean(tracked)):.1f} dB; {honesty(pairs)}; "
                  "a 90° jump is "
                  f"flagged and corrected at once in {flagged} of 20", "10 dB")


def tracking_echoes() -> Iterator[dict]:
    excess = []
    for index, rng in enumerate(generators(30)):
        array = Array.band(rng, 8, 600, (rayleigh, panel)[index % 2], fading=True, level=0.6)
        tracker = tddcal.Tracker()
        for _ in range(60):
            found = tracker.update(solve(rng, array, 20))
        excess.append(db(np.mean((abs(found.f - array.f)[:, 1:] / found.std[:, 1:]) ** 2)))
    yield row("Sixty rounds, 8 x 600, fading echoes of 0.6, 20 dB, 30 arrays",
              f"error {np.median(excess):+.0f} dB over std (most {max(excess):+.0f})")


def tracking_rows_alone() -> Iterator[dict]:
    losses, errors = [], []
    for index, rng in enumerate(generators(12)):
        array = Array.band(rng, 8, 64, (rayleigh, panel)[index % 2], echo=10)
        tracker, logs = tddcal.Tracker(), []
        for _ in range(100):
            single = solve(rng, array, 10, method="aml")
            logs.append(np.where(single.converged[:, None], np.log(single.f / array.f), np.nan))
            found = tracker.update(single)
        error = abs(found.f - array.f)[found.converged, 1:]
        errors.append((error / found.std[found.converged, 1:]).ravel())
        losses.append(db(np.mean(abs(found.f / array.f - 1)[found.converged] ** 2)
                         / np.mean(abs(np.nanmean(logs, 0)) ** 2)))
    over_std = np.concatenate(errors)
    yield row("A hundred rounds of aml, 8 x 64, 10 dB, 12 arrays",
              f"{np.median(losses):+.1f} dB over their mean, unwrapped by the truth; error "
              f"{db(np.mean(over_std ** 2)):+.1f} dB over std, at most {over_std.max():.1f} std")


def draw_notch(rng: Any, antenna_count: int, snr_db: float, centre_hz: float = 0) -> tuple:
    array = Array.band(rng, antenna_count, 400)
    offset = 1j * (array.frequencies[:, None] - centre_hz)
    notch = offset / (offset + rng.uniform(3e3, 15e3, antenna_count))
    array = Array(array.t, array.r * notch, array.coupling, array.frequencies)
    return array, array.observe(rng, array.noise_var(snr_db)), array.noise_var(snr_db)


def draw_band_edge(rng: Any) -> tuple:
    array, position = Array.band(rng, 4, 300), np.linspace(0, 1, 300)[:, None, None]
    asymmetry = (0.01 * (0.03 + position ** 8) * gaussian(rng, 4, 4)
                 * np.exp(-2j * np.pi * position * rng.uniform(0, 30, (4, 4))))
    return array, array.observe(rng, array.noise_var(70)) * (1 + asymmetry), None


def draw_ripple(rng: Any, ripple_rms: float) -> tuple:
    array = Array.band(rng, 2, 100)
    array = Array(array.t * (1 + ripple_rms * gaussian(rng, 100, 2)), array.r, array.coupling,
                  array.frequencies)
    return array, array.observe(rng, array.noise_var(30)), None


def draw_noisy_receiver(rng: Any, antenna_count: int) -> tuple:
    array = Array.band(rng, antenna_count, 200)
    is_noisy = np.arange(antenna_count) == rng.integers(antenna_count)
    return array, array.observe(rng, array.noise_var(30) * np.where(is_noisy, 100, 1)), None


def draw_guard_bins(rng: Any) -> tuple:
    bins = np.arange(-32, 32)
    array = Array.band(rng, 8, bins=bins, fft_size=64)
    links = array.observe(rng, 0) * ((abs(bins) <= 26) & (bins != 0))[:, None, None]
    return array, links + np.sqrt(array.noise_var(25)) * gaussian(rng, *links.shape), None


def draw_missing_entries(rng: Any) -> tuple:
    array = Array.band(rng, 8, 100)
    links = array.observe(rng, array.noise_var(25))
    return array, np.where(rng.random(links.shape) < 0.02, np.nan, links), None


IMPERFECT_LINKS: dict[str, Any] = {
    "DC block, 4 x 400, 25 dB": lambda rng: draw_notch(rng, 4, 25),
    "DC block, 8 x 400, 10 dB": lambda rng: draw_notch(rng, 8, 10),
    "The same notch at 1 MHz, 8 x 400, 25 dB": lambda rng: draw_notch(rng, 8, 25, 1.005e6),
    "Asymmetry that rises from -70 to -40 dB at a band edge, 4 x 300": draw_band_edge,
    "Ripple of 10% per row, 2 x 100, 30 dB": lambda rng: draw_ripple(rng, 0.1),
    "No ripple, 2 x 100, 30 dB": lambda rng: draw_ripple(rng, 0),
    "One receiver 20 dB noisier, 3 x 200, 30 dB": lambda rng: draw_noisy_receiver(rng, 3),
    "One receiver 20 dB noisier, 8 x 200, 30 dB": lambda rng: draw_noisy_receiver(rng, 8),
    "12 guard bins, 8 x 64, 25 dB": draw_guard_bins,
    "2% of the entries NaN, 8 x 100, 25 dB": draw_missing_entries}


def measure_imperfect_links() -> Iterator[dict]:
    for name, draw in IMPERFECT_LINKS.items():
        coverage, silent_count = [], 0
        for rng in generators(1000):
            array, links, noise_var = draw(rng)
            found = tddcal.calibrate(links, noise_var=noise_var, frequencies=array.frequencies,
                                     threads=1)
            is_used = np.outer(found.converged, found.usable) & (found.std > 0)
            if is_used.any():
                error = abs(found.f - array.f / array.f[:, [found.reference]])
                ratios = error[is_used] / found.std[is_used]
                coverage.append(np.mean(ratios ** 2 < -np.log(0.05)))
                silent_count += ratios.max() > 6 and not tddcal.assess(found).alarm
        yield row(name, f"{np.mean(coverage):.0%} covered; {silent_count} of {len(coverage):,} "
                  "beyond 6 std without an alarm")


def run() -> list[dict]:
    return [*bands(), *nulls(), *twelve_slots(), *rows_alone(), *faults(), *tracking(),
            *tracking_rows_alone(), *tracking_echoes(), *measure_imperfect_links()]
