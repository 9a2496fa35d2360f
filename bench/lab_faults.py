# SPDX-License-Identifier: GPL-3.0-or-later
"""Laboratory faults, each a function that changes a LabArray before it records."""
from typing import Callable

import numpy as np
from scipy import signal

from lab_array import CARRIER, SAMPLE_RATE, LabArray, compute_phasors, generate_noise

Fault = Callable[[LabArray], None]

# Per fault: its function, and the words of which a message must contain one to name it.
FAULTS: dict[str, tuple[Fault, tuple[str, ...]]] = {}
CLOCK_WORDS = ("frequency offset", "share no reference", "shared reference")
MIN_DRIFT = 0.1  # radians: 6 sigma for one link at the lowest SNR
LOSS_WORDS = ("lost", "lacks part", "cut short")


def register(*words: str) -> Callable[[Fault], Fault]:
    def add_fault(fault: Fault) -> Fault:
        FAULTS[fault.__name__.removeprefix("inject_")] = fault, words
        return fault
    return add_fault


def draw_log_uniform(array: LabArray, low: float, high: float) -> float:
    return float(np.exp(array.rng.uniform(np.log(low), np.log(high))))


def draw_signed(array: LabArray, low: float, high: float) -> float:
    return draw_log_uniform(array, low, high) * array.rng.choice([-1, 1])


def draw_antenna(array: LabArray) -> int:
    return int(array.rng.integers(array.antenna_count))


def draw_device(array: LabArray) -> np.ndarray:
    """A mask of some consecutive antennas, but not all."""
    mask = np.arange(array.antenna_count) < array.rng.integers(1, array.antenna_count)
    return mask if array.rng.random() < 0.5 else ~mask


def draw_time(array: LabArray, transmitter: int | None = None, receiver: int | None = None,
              first_segment: int = 0) -> int:
    """From the first round to the middle of the last burst that the chain sends or receives. No
    measurement shows a later change."""
    last = max(index for index, segment in enumerate(array.schedule.segments)
               if segment.group not in (-1, receiver) and transmitter in (None, segment.group))
    end = array.get_burst_start(-1, last) + array.schedule.burst_length // 2
    return int(array.rng.integers(array.get_burst_start(0, first_segment), end))


def multiply_received(array: LabArray, factors: np.ndarray) -> None:
    array.receiver_faults.append(lambda samples: samples * factors)


def step_chain(array: LabArray, factor: complex) -> None:
    antenna = draw_antenna(array)
    if array.rng.random() < 0.5:
        array.sent[antenna, draw_time(array, transmitter=antenna):] *= factor
        array.final_factor[antenna] *= factor
    else:
        factors = np.ones(array.sent.shape, np.complex64)
        factors[antenna, draw_time(array, receiver=antenna):] = factor
        multiply_received(array, factors)
        array.final_factor[antenna] /= factor


def generate_oscillator(array: LabArray, offset_hz: float, start: int = 0) -> np.ndarray:
    elapsed = np.maximum(np.arange(array.sent.shape[1]) - start, 0)
    return compute_phasors(2 * np.pi * offset_hz / SAMPLE_RATE * elapsed)


def unlock_device(array: LabArray, offset_hz: float, start: int) -> None:
    oscillators = np.where(draw_device(array)[:, None],
                           generate_oscillator(array, offset_hz, start), np.complex64(1))
    array.sent *= oscillators
    multiply_received(array, oscillators.conj())
    array.final_factor *= oscillators[:, -1] ** 2


def shift_rows(samples: np.ndarray, mask: np.ndarray, count: int) -> np.ndarray:
    """Delays some rows. What enters is their own start, which holds no pilots, in random order."""
    filler = np.random.default_rng(0).choice(samples[mask, :200], count, axis=1)
    samples[mask] = np.hstack([filler, samples[mask]])[:, :samples.shape[1]]
    return samples


def extend(array: LabArray, count: int) -> None:
    array.sent = np.pad(array.sent, ((0, 0), (0, count)))


def draw_permutation(array: LabArray) -> np.ndarray:
    order = np.arange(array.antenna_count)
    kind = array.rng.choice(["exchange", "reverse", "rotate", "random"])
    if kind == "exchange":
        pair = array.rng.choice(order, 2, replace=False)
        order[pair] = pair[::-1]
    order = {"exchange": order, "reverse": order[::-1], "rotate": np.roll(order, 1),
             "random": array.rng.permutation(order)}[kind]
    return order if (order != np.arange(array.antenna_count)).any() else order[::-1]


def get_burst(array: LabArray) -> np.ndarray:
    """A view of what is sent in a random slot."""
    indices = [index for index, item in enumerate(array.schedule.segments) if item.group >= 0]
    start = array.get_burst_start(int(array.rng.integers(array.round_count)),
                                  array.rng.choice(indices))
    return array.sent[:, start:start + array.schedule.burst_length]


@register("phase", "jumped")
def inject_phase_step(array: LabArray) -> None:
    step_chain(array, np.exp(1j * draw_signed(array, 0.02, np.pi)))


@register("gain changed", "gain of", "in gain", "gain step", "gain moved")
def inject_gain_step(array: LabArray) -> None:
    step_chain(array, 10 ** (draw_signed(array, 0.2, 12) / 20))


@register(*CLOCK_WORDS)
def inject_lost_reference(array: LabArray) -> None:
    """Early enough for MIN_DRIFT to build up while pilots are still being sent."""
    offset_hz = draw_signed(array, 1, 50e3)
    duration = max(MIN_DRIFT / (2 * np.pi * abs(offset_hz)) * SAMPLE_RATE,
                   array.schedule.burst_length)
    unlock_device(array, offset_hz, max(draw_time(array) - int(duration), 0))


@register(*CLOCK_WORDS)
def inject_free_running(array: LabArray) -> None:
    unlock_device(array, CARRIER * draw_signed(array, 1e-9, 25e-6), 0)


@register("frequency offset")
def inject_common_offset(array: LabArray) -> None:
    half_spacing = SAMPLE_RATE / array.schedule.fft_size / 2
    multiply_received(array, generate_oscillator(array, draw_signed(array, 1, half_spacing)))


@register("agc")
def inject_agc(array: LabArray) -> None:
    """The gain follows the mean power, with 30 dB of range."""
    mask = draw_device(array) | (array.rng.random() < 0.5)
    smoothing = 1 / draw_log_uniform(array, 30, 30000)

    def apply_agc(samples: np.ndarray) -> np.ndarray:
        power = abs(samples[mask]) ** 2
        mean = power.mean(axis=1, keepdims=True)
        level, _ = signal.lfilter([smoothing], [1, smoothing - 1], power, zi=mean)
        gain = np.sqrt(mean / np.maximum(level, 1e-3 * level.max(axis=1, keepdims=True)))
        samples[mask] *= gain
        array.final_factor[mask] /= gain[:, -1]
        return samples
    array.receiver_faults.append(apply_agc)


@register("clip")
def inject_clipping(array: LabArray) -> None:
    """Two's complement, with too much gain on some channels."""
    half_range = 2 ** (int(array.rng.choice([8, 12, 14, 16])) - 1)
    mask = draw_device(array) | (array.rng.random() < 0.5)
    overdrive = draw_log_uniform(array, 1.2, 20)

    def convert(samples: np.ndarray) -> np.ndarray:
        peak = abs(np.where(array.sent != 0, 0, samples)).max(axis=1)
        gain = np.where(mask, overdrive, 0.7) / peak
        array.final_factor /= gain
        parts = np.ascontiguousarray(samples * gain[:, None], np.complex64).view(np.float32)
        levels = np.clip(np.round(parts * half_range), -half_range, half_range - 1)
        return (levels / half_range).astype(np.float32).view(np.complex64)
    array.receiver_faults.append(convert)


@register("start")
def inject_late_receiver(array: LabArray) -> None:
    mask, count = draw_device(array), int(draw_log_uniform(array, 150, 40000))
    extend(array, count)
    array.receiver_faults.append(lambda samples: shift_rows(samples, mask, count))


@register("start")
def inject_late_transmitter(array: LabArray) -> None:
    count = int(draw_log_uniform(array, 150, 40000))
    extend(array, count)
    shift_rows(array.sent, draw_device(array), count)


@register("order")
def inject_receive_order(array: LabArray) -> None:
    order = draw_permutation(array)
    array.receiver_faults.append(lambda samples: samples[order])


@register("order")
def inject_transmit_order(array: LabArray) -> None:
    array.sent = array.sent[draw_permutation(array)]


@register("duplicate")
def inject_duplicate_channel(array: LabArray) -> None:
    order = np.arange(array.antenna_count)
    source, target = array.rng.choice(order, 2, replace=False)
    order[target] = source
    array.receiver_faults.append(lambda samples: samples[order])


@register("i and q")
def inject_exchanged_iq(array: LabArray) -> None:
    mask = (draw_device(array) | (array.rng.random() < 0.3))[:, None]
    if array.rng.random() < 0.5:
        array.sent = np.where(mask, 1j * array.sent.conj(), array.sent)
    else:
        array.receiver_faults.append(lambda samples: np.where(mask, 1j * samples.conj(), samples))


@register("slipped", *LOSS_WORDS)
def inject_slip(array: LabArray) -> None:
    """After the opening bursts: an earlier loss is a skew, which is not told from a cable."""
    antenna, count = draw_antenna(array), int(draw_log_uniform(array, 1, 3000))
    first = draw_time(array, receiver=antenna, first_segment=2)
    extend(array, count)

    def lose_samples(samples: np.ndarray) -> np.ndarray:
        samples[antenna, first:-count] = samples[antenna, first + count:].copy()
        return samples
    array.receiver_faults.append(lose_samples)


@register(*LOSS_WORDS)
def inject_gap(array: LabArray) -> None:
    first, count = draw_time(array), int(draw_log_uniform(array, 1, 3000))
    array.receiver_faults.append(lambda samples: np.delete(samples, np.s_[first:first + count], 1))
    if array.rng.random() < 0.5 and first + count < array.sent.shape[1]:
        array.captures.append((first, count, CARRIER))


@register(*LOSS_WORDS, "not heard")
def inject_lost_burst(array: LabArray) -> None:
    get_burst(array)[:] = 0


@register(*LOSS_WORDS, "distorted")
def inject_partial_burst(array: LabArray) -> None:
    count = int(draw_log_uniform(array, 20, array.schedule.burst_length))
    get_burst(array)[:, slice(count) if array.rng.random() < 0.5 else slice(-count, None)] = 0


@register("is not heard")
def inject_dead_transmitter(array: LabArray) -> None:
    array.sent[draw_antenna(array)] = 0


@register("hears nothing")
def inject_dead_receiver(array: LabArray) -> None:
    antenna = draw_antenna(array)

    def disconnect(samples: np.ndarray) -> np.ndarray:
        noise_rms = samples[antenna, :200].std()
        samples[antenna] = noise_rms * generate_noise(array.rng, samples.shape[1])
        return samples
    array.receiver_faults.append(disconnect)


@register()
def inject_dc_offset(array: LabArray) -> None:
    offsets = draw_log_uniform(array, 1e-3, 1) * generate_noise(array.rng, array.antenna_count, 1)
    array.receiver_faults.append(lambda samples: samples + offsets)


@register("phase")
def inject_common_step(array: LabArray) -> None:
    array.sent[:, draw_time(array):] *= np.exp(1j * draw_signed(array, 0.01, 3))


@register("dsp offset")
def inject_oscillator_reset(array: LabArray) -> None:
    cycles = draw_log_uniform(array, 1e-6, 0.1)
    for round_index in range(array.round_count):
        for index in range(len(array.schedule.segments)):
            start = array.get_burst_start(round_index, index)
            array.sent[:, start:start + array.schedule.burst_length] *= np.exp(
                2j * np.pi * cycles * start)


@register("image", "distorted")
def inject_iq_image(array: LabArray) -> None:
    phases = np.exp(2j * np.pi * array.rng.random((2, array.antenna_count, 1)))
    transmit, receive = (10 ** (array.rng.uniform(-45, -20) / 20) * phases).astype(np.complex64)
    array.sent += transmit * array.sent.conj()
    array.receiver_faults.append(lambda samples: samples + receive * samples.conj())


@register("compress", "saturates", "distorted")
def inject_compression(array: LabArray) -> None:
    """Rapp's model. The truth is the gain at the pilots' level."""
    limits = draw_log_uniform(array, 0.4, 4) * array.rng.uniform(0.8, 1.2, (array.antenna_count, 1))
    compressed = (array.sent / (1 + (abs(array.sent) / limits) ** 4) ** 0.25).astype(np.complex64)
    pilots = slice(array.lead, array.get_burst_start(0, array.schedule.slots))
    array.final_factor *= (np.sum(compressed[:, pilots] * array.sent[:, pilots].conj(), axis=1)
                           / np.sum(abs(array.sent[:, pilots]) ** 2, axis=1))
    array.sent = compressed


@register("phase")
def inject_phase_noise(array: LabArray) -> None:
    """First-order noise on each radio's oscillator. The truth is the mean phase."""
    pole = np.exp(-2 * np.pi * draw_log_uniform(array, 1e3, 1e5) / SAMPLE_RATE)
    rms = np.radians(draw_log_uniform(array, 0.2, 8))
    white = array.rng.standard_normal(array.sent.shape, np.float32)
    phases = signal.lfilter([rms * np.sqrt(1 - pole ** 2)], [1, -pole], white).astype(np.float32)
    oscillators = compute_phasors(phases)
    array.sent *= oscillators
    multiply_received(array, oscillators.conj())


@register("retuned", "lacks part")
def inject_retune(array: LabArray) -> None:
    first = draw_time(array)
    factors = 1j ** array.rng.integers(4, size=array.antenna_count)
    array.sent[:, first:] *= factors[:, None]
    array.final_factor *= factors
    array.captures.append((first, 0, CARRIER + 1e8))
