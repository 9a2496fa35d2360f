# SPDX-License-Identifier: GPL-3.0-or-later
"""The simulator's streams against its stated responses, and its faults against closed forms."""
import numpy as np
import pytest
from gnuradio import tddcal
from radio_helpers import RATE, db

BAND = np.linspace(-0.4, 0.4, 200) * RATE


def make(model="rayleigh", antennas=4, **options):
    options.setdefault("snr_db", np.inf)
    return tddcal.Simulator(tddcal.Coupling(model, antennas, seed=3), **options)


def carrier(count=20000, hz=1e6, amplitude=0.5):
    """Antenna 0 sends a tone."""
    tx = np.zeros((4, count), np.complex64)
    tx[0] = amplitude * np.exp(2j * np.pi * hz / RATE * np.arange(count))
    return tx


def heard(tx, *faults, **options):
    array = make(**options)
    array.set_faults(faults)
    return array.transmit(tx)[:, 200:-200]


@pytest.mark.parametrize("model, options", [
    ("rayleigh", {}), ("line", {}), ("panel", {"skew": 15, "echo_delay": 40})])
def test_streams_follow_the_stated_responses(model, options):
    array = make(model, 6, **options)
    tx = np.zeros((6, 2048), np.complex64)
    tx[2, 700] = 1
    delayed = np.fft.fft(np.roll(array.transmit(tx), -700, axis=1)).T
    hz = np.fft.fftfreq(2048, 1 / RATE)
    band = abs(hz) < 0.44 * RATE
    links = array.channel(hz[band]) * array.true_f(hz[band])[:, None, :]
    assert db(delayed[band] - links[:, :, 2]) < db(links[:, :, 2]) - 80
    assert db(array.observe(hz[band]).Y - links) < db(links) - 120


def test_truth_is_t_over_r_and_h_is_symmetric():
    array = make()
    f = array.tx_response(BAND) / array.rx_response(BAND)
    np.testing.assert_allclose(array.true_f(BAND, reference=2), f / f[:, 2:3])
    h = array.channel(BAND)
    np.testing.assert_array_equal(h, h.transpose(0, 2, 1))


def test_panel_falls_with_distance():
    c = tddcal.Coupling.panel(2, 3).at([0])[0]
    np.testing.assert_allclose(abs(c[0]), [0, .1, .1 / 2 ** 1.5, .1, .1 / 2 ** .75, .1 / 5 ** .75],
                               atol=1e-3)


def test_groups_send_their_pilots():
    layout = tddcal.Grouping.preset("orthogonal", 8, 2)
    array = make(antennas=8)
    pilots = np.array([[layout.pilot(i, s) for s in range(layout.slots)] for i in range(8)])
    expected = (array.observe(BAND).Y @ pilots) * (pilots == 0)
    np.testing.assert_allclose(array.observe(BAND, layout).Y, expected, atol=1e-6)


def test_snr_and_noise_distribution():
    links = make(antennas=16).observe(BAND).Y
    noise = make(antennas=16, snr_db=17).observe(BAND).Y - links
    assert db(links[:, ~np.eye(16, dtype=bool)]) - db(noise) == pytest.approx(17, abs=0.1)
    array = make(snr_db=0, pilot_power=0.25, processing_gain=8)
    samples = array.transmit(np.zeros((4, 250000))) / np.sqrt(2 * array.noise_var)
    for level in 0.1, 1, 7:
        assert np.mean(abs(samples) ** 2 > level) == pytest.approx(np.exp(-level), rel=0.1)
    np.testing.assert_allclose(np.cov(samples), np.eye(4), atol=0.01)


def test_chunks_and_seeds():
    rng = np.random.default_rng(1)
    tx = (rng.standard_normal((4, 5000)) * (rng.random((4, 1)) < 0.6)).astype(np.complex64)
    faults = [tddcal.Fault(name, 1 + i % 3, source=0) for i, name in enumerate(tddcal.Fault.names())
              if name not in ("dead_transmitter", "deaf_receiver")]

    def run(cuts, seed=0):
        array = make(snr_db=10, seed=seed)
        parts = []
        for start, end in zip([0, *cuts], [*cuts, 5000]):
            if start == 2000:
                array.set_faults(faults)
                array.lose_samples(7)
            parts.append(array.transmit(tx[:, start:end], flush=end == 5000))
        return np.hstack(parts)

    whole = run([2000])
    assert whole.shape == (4, 4993)
    np.testing.assert_array_equal(run(sorted({2000, *rng.integers(1, 5000, 60)})), whole)
    assert db(run([2000], seed=1) - whole) > db(whole)


def test_a_transmitter_is_deaf():
    tx = carrier()
    tx[1, 5000:6000] = 0.1
    rx = make().transmit(tx)
    assert not rx[0].any() and not rx[1, 5000:6000].any() and rx[1, 4999] and rx[1, 6000]


def test_linear_faults():
    tx = carrier()
    clean = heard(tx)[1]
    seconds = np.arange(200, tx.shape[1] - 200) / RATE
    for fault, factor in [
        (("dead_transmitter", 0), 0), (("deaf_receiver", 1), 0), (("deaf_receiver", 2), 1),
        (("phase_jump", 0, 90), 1j), (("gain_jump", 1, 20), 10),
        (("drift", 0, 36000), np.exp(2j * np.pi * 100 * seconds)),
        (("frequency_offset", 1, 300), np.exp(-2j * np.pi * 300 * seconds)),
        (("frequency_offset", -1, 300), 1),
        (("tx_frequency_offset", -1, 300), np.exp(2j * np.pi * 300 * seconds)),
        (("compression", 0, 0.5), 2 ** -0.25),
    ]:
        np.testing.assert_allclose(heard(tx, tddcal.Fault(*fault))[1], clean * factor, rtol=2e-3,
                                   err_msg=str(fault))


def test_truth_follows_jumps_and_drift():
    array = make()
    before = array.true_f(BAND)
    array.set_faults([tddcal.Fault("phase_jump", 1), tddcal.Fault("drift", 2, 10),
                      tddcal.Fault("gain_jump", 3, 20)])
    array.wait(18)
    np.testing.assert_allclose(array.true_f(BAND), before * [1, 1j, -1, 0.1])


def test_added_signals_have_their_levels():
    tx = carrier()
    clean = heard(tx)
    pilot = 10 * np.log10(make().link_power)
    for fault, level in [
        (tddcal.Fault("jammed_link", 1, 7, source=0), pilot + 7),
        (tddcal.Fault("tone", 1, -3, frequency=2e6), pilot - 3),
        (tddcal.Fault("dc_offset", 1, 0.1), -20),
        (tddcal.Fault("iq_image", 1, -25), db(clean[1]) - 25),
        (tddcal.Fault("phase_noise", 1, 2, frequency=1e6), db(clean[1]) + db(np.radians(2))),
    ]:
        added = heard(tx, fault) - clean
        assert db(added[1]) == pytest.approx(level, abs=0.3)
        assert not added[2].any()
    np.testing.assert_array_equal(heard(tx, tddcal.Fault("jammed_link", 1, source=2)), clean)
    assert abs(heard(tx, tddcal.Fault("clipping", 1, 2 ** -8))[1].real).max() == 2 ** -8


def test_one_channel_loses_samples():
    tx = carrier(3000)
    array = make()
    first = array.transmit(tx[:, :1000], flush=False)
    array.lose_samples(3, antenna=2)
    rx, clean = np.hstack([first, array.transmit(tx[:, 1000:])]), make().transmit(tx)
    np.testing.assert_array_equal(rx[1], clean[1, :-3])
    np.testing.assert_array_equal(rx[2], np.delete(clean[2], [1000, 1001, 1002]))


@pytest.mark.parametrize("action, cause", [
    (lambda: make(antennas=5000), "2 to 1024"),
    (lambda: make("nowhere.s4p"), "rayleigh, line, panel"),
    (lambda: make(skew=np.nan), "skew is nan"),
    (lambda: make().set_faults([tddcal.Fault("tone", 4)]), "antenna 4"),
    (lambda: make().transmit(np.zeros((3, 10))), "one row per antenna"),
    (lambda: tddcal.Fault("gremlin"), "dead_transmitter"),
])
def test_bad_input(action, cause):
    with pytest.raises(ValueError, match=cause):
        action()
