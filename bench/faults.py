# SPDX-License-Identifier: GPL-3.0-or-later
"""Rounds with random faults, from samples to published calibrations: is any wrong one called
valid, and are the undamaged rounds used? Run it with -v for a table by fault."""
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from common import row
from gnuradio import tddcal


class Air:
    """Makes one round after another. Each fault is a method that damages the round in hand."""

    FAULTS = ["gap_on_all", "gap_on_one", "tagged_gap_on_all", "tagged_gap_on_one", "late_burst",
              "partial_burst", "clipping", "dc_offset", "common_offset", "chain_offset",
              "common_step", "oscillator_reset", "iq_image", "compression", "phase_noise", "retune"]

    def __init__(self, plan, model, snr_db, seed):
        self.plan, self.rng, self.waveform = plan, np.random.default_rng(seed), plan.waveform()
        self.array = tddcal.Simulator(tddcal.Coupling(model, plan.antennas, seed=seed),
                                      schedule=plan, snr_db=snr_db, seed=seed)
        self.stacker = tddcal.Stacker(plan, setup=tddcal.RadioSetup(carrier=1e9))
        self.position = 0  # of the next round, as the stacker counts
        self.lasting = []

    def play(self, fault):
        """Returns the round's start, its true f, and the stacker's events meanwhile."""
        start, self.events = self.position, []
        self.position += self.plan.round_length
        self.antenna = int(self.rng.integers(self.plan.antennas))
        self.sent = self.waveform.copy()
        if fault:
            getattr(self, fault)()
        else:
            self.push(self.receive())
        return start, self.array.true_f(self.plan.frequencies), self.events

    def receive(self, *faults):
        self.array.set_faults([*self.lasting, *faults])
        return self.array.transmit(self.sent)

    def push(self, channels):
        self.events += self.stacker.push(channels)

    def between(self, low, high):
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def burst(self):
        """A view of what is sent in one slot."""
        segment = self.rng.choice([s for s in self.plan.segments if s.kind != "silent"])
        return self.sent[:, segment.start:segment.start + self.plan.burst_length]

    def gap(self, channel, tagged):
        length = int(self.between(1, 3000 if channel < 0 else 500))
        first = int(self.rng.integers(self.plan.round_length - length))
        samples = self.receive()
        self.push(samples[:, :first])
        if tagged:
            self.events += self.stacker.skip(length, channel)
        elif channel < 0:
            self.position -= length
        self.push([stream[first + length * (channel in (-1, index)):]
                   for index, stream in enumerate(samples)])

    def gap_on_all(self):
        self.gap(-1, False)

    def gap_on_one(self):
        self.gap(self.antenna, False)

    def tagged_gap_on_all(self):
        self.gap(-1, True)

    def tagged_gap_on_one(self):
        self.gap(self.antenna, True)

    def late_burst(self):
        self.burst()[:] = 0
        self.push(self.receive())

    def partial_burst(self):
        burst, length = self.burst(), int(self.between(20, self.plan.burst_length))
        burst[:, slice(length) if self.rng.random() < 0.5 else slice(-length, None)] = 0
        self.push(self.receive())

    def clipping(self):
        samples = self.receive()
        parts = samples[self.antenna].view(np.float32)
        limit = abs(parts).max() * self.between(0.1, 1)
        np.clip(parts, -limit, limit, out=parts)
        self.push(samples)

    def dc_offset(self):
        self.push(self.receive(tddcal.Fault("dc_offset", self.antenna, self.between(0.01, 1))))

    def turn(self, hertz):
        time = np.arange(self.plan.round_length) / self.plan.sample_rate
        return np.exp(2j * np.pi * hertz * self.rng.choice([-1, 1]) * time).astype(np.complex64)

    def common_offset(self):
        self.sent *= self.turn(self.between(1, 2000))
        self.push(self.receive())

    def chain_offset(self):
        turn = self.turn(self.between(1, 2000))
        self.sent[self.antenna] *= turn
        samples = self.receive()
        samples[self.antenna] /= turn
        self.push(samples)

    def common_step(self):
        first = self.rng.integers(self.plan.round_length)
        self.sent[:, first:] *= np.exp(1j * self.between(0.01, 3))
        self.push(self.receive())

    def oscillator_reset(self):
        """A DSP offset that the Pilot Scheduler was not told of."""
        cycles = self.between(1e-6, 0.1)
        for segment in self.plan.segments:
            self.sent[:, segment.start:][:, :self.plan.burst_length] *= np.exp(
                2j * np.pi * cycles * segment.start)
        self.push(self.receive())

    def iq_image(self):
        self.push(self.receive(tddcal.Fault("iq_image", -1, self.rng.uniform(-45, -20))))

    def compression(self):
        self.push(self.receive(tddcal.Fault("compression", -1, self.between(0.4, 4))))

    def phase_noise(self):
        self.push(self.receive(tddcal.Fault("phase_noise", -1, self.between(0.2, 8),
                                            frequency=self.between(100, 1e5))))

    def retune(self):
        self.lasting = [tddcal.Fault("phase_jump", antenna, 90 * int(self.rng.integers(4)))
                        for antenna in range(self.plan.antennas)]
        self.events += self.stacker.tag(carrier=self.between(1e9, 2e9))
        self.push(self.receive())


@dataclass
class Outcome:
    played: int = 0
    used: int = 0
    worst: float = 0  # error over stated error, alone or combined with earlier rounds
    reasons: Counter = field(default_factory=Counter)


def error_ratio(estimate, truth):
    used = np.outer(estimate.converged, estimate.usable)
    error = estimate.f - truth / truth[:, [estimate.reference]]
    return np.linalg.norm(error[used]) / np.linalg.norm(estimate.std[used])


def campaign(rounds, antennas=8, model="rayleigh", snr_db=30, seed=0, faults=Air.FAULTS,
             method="sbl", **schedule):
    """An Outcome per fault, and under None for the undamaged half of the rounds."""
    air = Air(tddcal.Schedule(antennas, **schedule), model, snr_db, seed)
    tracker, outcomes, recent = tddcal.Tracker(), defaultdict(Outcome), []

    def judge(events):
        for event in (e for e in events if e.kind in ("accepted", "dropped")):
            _, fault, truth = min(recent, key=lambda r: abs(
                r[0] - event.stamp.seconds * air.plan.sample_rate))
            outcome = outcomes[fault]
            outcome.reasons[event.reason] += 1
            if event.observation:
                alone = tddcal.solve(event.observation, method)
                outcome.used += alone.valid
                for estimate in (alone, tracker.update(alone)):
                    if estimate.valid:
                        outcome.worst = max(outcome.worst, error_ratio(estimate, truth))

    for _ in range(rounds):
        fault = str(air.rng.choice(faults)) if air.rng.random() < 0.5 else None
        outcomes[fault].played += 1
        start, truth, events = air.play(fault)
        recent = [*recent[-4:], (start, fault, truth)]
        judge(events)
    judge(air.stacker.flush())
    return outcomes


def run(verbose: bool = False) -> list[dict]:
    rows = []
    for antennas, model in [(8, "rayleigh"), (16, "panel")]:
        outcomes = campaign(1000, antennas, model, seed=antennas)
        if verbose:
            print(*outcomes.items(), sep="\n")
        name = f"1,000 rounds, half with faults, {antennas} antennas, {model}, 30 dB"
        clean = outcomes[None]
        worst = max(outcome.worst for outcome in outcomes.values())
        rows += [row(f"{name}: worst error of a valid calibration", f"{worst:.1f} x stated",
                     "at most 5"),
                 row(f"{name}: undamaged rounds used", f"{clean.used} of {clean.played}", "95%")]
    return rows


if __name__ == "__main__":
    for result in run("-v" in sys.argv):
        print(" | ".join(result.values()))
