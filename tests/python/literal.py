# SPDX-License-Identifier: GPL-3.0-or-later
"""The paper's equations with its stacked matrices, as slow and plain as they are printed."""
import numpy as np

from array_model import pilot_matrix


class Stacked:
    """y = H(h) f = F(f) h, where y[n] = sum of tensor[n, m, k] f[m] h[k]."""

    def __init__(self, groups, pilots):
        sent, self.hears = pilot_matrix(groups, pilots)
        group_of = {antenna: index for index, group in enumerate(groups) for antenna in group}
        self.antennas = len(group_of)
        self.links = [(i, j) for i in range(self.antennas) for j in range(i)
                      if group_of[i] != group_of[j]]
        tensor = np.zeros((*sent.shape, self.antennas, len(self.links)), complex)
        for k, (i, j) in enumerate(self.links):
            tensor[i, :, j, k], tensor[j, :, i, k] = sent[j], sent[i]
        self.tensor = tensor[self.hears]

    def crb(self, f, H, noise_var, g, known_channel=False):
        big_h = self.tensor @ np.array([H[link] for link in self.links])
        big_f = np.einsum("nmk,m->nk", self.tensor, f)
        if not known_channel:
            big_h = big_h - big_f @ np.linalg.pinv(big_f, 1e-10) @ big_h
        v = np.linalg.svd(np.conj(g)[None])[2][1:].conj().T
        return noise_var * v @ np.linalg.inv(v.conj().T @ big_h.conj().T @ big_h @ v) @ v.conj().T

    def fixed_point(self, Y, noise_var, f, method):
        """Algorithm 1 with f[0] = 1; "aml" drops the priors, and "ec-vb" the anisotropy."""
        y, t, size, links = Y[self.hears], self.tensor, self.antennas, len(self.links)
        overlap = np.einsum("nmk,npl->mpkl", t.conj(), t)
        matched = np.einsum("nmk,n->mk", t.conj(), y)
        c_f, alpha, beta = np.zeros((size, size), complex), 0, 0
        for sweep in range(20000):
            bayes = method != "aml" and sweep > 0
            gram = np.tensordot(np.outer(f.conj(), f) + c_f.T, overlap)
            c_h = noise_var * np.linalg.pinv(gram + noise_var * beta * np.eye(links), 1e-12, True)
            h = c_h @ (f.conj() @ matched) / noise_var
            if method == "ec-vb":
                c_h = np.trace(c_h) / links * np.eye(links)
            moment = np.outer(h.conj(), h) + bayes * c_h.T
            normal = np.tensordot(overlap, moment)
            c_f = np.zeros_like(c_f)
            c_f[1:, 1:] = np.linalg.inv(normal[1:, 1:] / noise_var + alpha * np.eye(size - 1))
            last, f = f, c_f @ (matched @ h.conj() - normal[:, 0]) / noise_var
            f[0] = 1
            if method == "ec-vb":
                c_f[1:, 1:] = np.trace(c_f) / (size - 1) * np.eye(size - 1)
            if method == "aml":
                c_f *= 0
            else:
                alpha = size / (np.vdot(f[1:], f[1:]) + np.trace(c_f)).real
                beta = (links + 1) / np.trace(moment).real
            if sweep > 3 and np.linalg.norm(f - last) < 1e-8 * np.linalg.norm(f):
                return f
        raise AssertionError("the literal sweeps did not converge")


def random_layout(rng, kind):
    """Shuffled, unequal groups with "orthogonal" (unequal energy), "full" or "short" pilots."""
    sizes = {"single": [1] * 7, "short": [1, 2, 2, 3, 1]}.get(kind, [3, 1, 2, 2])
    order = rng.permutation(sum(sizes))
    groups = [part.tolist() for part in np.split(order, np.cumsum(sizes)[:-1])]
    pilots = []
    for size in sizes:
        slots = {"single": 1, "short": max(size - 1, 1)}.get(kind, size + rng.integers(2))
        shape = size, slots
        block = rng.uniform(0.7, 1.3, shape) * np.exp(2j * np.pi * rng.random(shape))
        if kind == "orthogonal":
            block = rng.uniform(0.7, 2, (size, 1)) * np.linalg.qr(block.T)[0].T
        pilots.append(block)
    return groups, pilots
