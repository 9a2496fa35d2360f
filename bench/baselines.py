# SPDX-License-Identifier: GPL-3.0-or-later
"""The same estimators in vectorised NumPy, at unit noise and in single precision where they can."""
from typing import Iterator

import numpy as np


def read_once(Y: np.ndarray) -> object:
    """The quickest way here to touch every value: one BLAS dot product."""
    values = Y.view(np.float32).ravel()
    return np.dot(values, values)


def reciprocity_cost(Y: np.ndarray) -> np.ndarray:
    cost = -Y.conj() * Y.transpose(0, 2, 1)
    values = Y.view(np.float32)
    np.einsum("kii->ki", cost)[:] += np.einsum("kij,kij->ki", values, values)
    return cost


def least_squares_first(Y: np.ndarray) -> np.ndarray:
    """With f[0] = 1. It is the cheaper one, and up to 12 dB less accurate."""
    cost = reciprocity_cost(Y)
    return np.insert(np.linalg.solve(cost[:, 1:, 1:], -cost[:, 1:, :1])[..., 0], 0, 1, axis=1)


def least_squares_norm(Y: np.ndarray) -> np.ndarray:
    f = np.linalg.eigh(reciprocity_cost(Y))[1][:, :, 0]
    return f / f[:, :1]


def link_sweeps(Y: np.ndarray, f: np.ndarray) -> Iterator[np.ndarray]:
    """Algorithm 1 for one antenna per slot, from f."""
    antennas = f.shape[1]
    links = antennas * (antennas - 1) // 2
    apart = 1 - np.eye(antennas, dtype=np.float32)
    heard = Y.conj() * apart
    variance = np.zeros(f.shape, np.float32)
    alpha = beta = np.zeros((len(f), 1), np.float32)
    while True:
        power = abs(f) ** 2 + variance + beta / 2
        share = apart / (power[:, :, None] + power[:, None, :])
        h = heard * f[:, None, :]
        h = (h + h.transpose(0, 2, 1)) * share  # its conjugate
        parts = h.view(np.float32)
        energy = np.einsum("kij,kij->ki", parts, parts) + share.sum(2)
        variance = 1 / (energy + alpha)
        f = np.einsum("kij,kij->kj", h, Y) * variance
        f[:, 0], variance[:, 0] = 1, 0
        alpha = antennas / ((abs(f) ** 2 + variance).sum(1, keepdims=True) - 1)
        beta = (links + 1) / (energy.sum(1, keepdims=True) / 2)
        yield f


def group_sweeps(Y: np.ndarray, groups: list[list[int]], f: np.ndarray) -> Iterator[np.ndarray]:
    """Algorithm 1 for groups of one slot with pilot 1, pair by pair in their eigenvectors."""
    count, size = len(groups), max(map(len, groups))
    members = np.array([group + [-1] * (size - len(group)) for group in groups])
    real, free = members >= 0, members > 0
    apart = ~np.eye(count, dtype=bool)[:, :, None, None]
    Y = Y[:, members].transpose(0, 1, 3, 2) * real[:, None, :] * apart[..., 0]  # (row, to, from, m)
    links = (real.sum() ** 2 - (real.sum(1) ** 2).sum()) / 2
    padding = 1e30 * ~real[:, :, None] * np.eye(size)  # a padded place has no variance
    fixed = ~free[:, :, None] * np.eye(size)
    g, covariance = f[:, members] * real, np.zeros((len(f), count, size, size), complex)
    alpha, beta = np.zeros(len(f)), np.full(len(f), 1 / np.mean(abs(Y) ** 2))
    while True:
        values, u = np.linalg.eigh(g[..., None] * g[..., None, :].conj() + covariance - padding)
        total = abs(values[:, :, None, :, None]) + abs(values[:, None, :, None, :])
        share = apart / (total + beta[:, None, None, None, None])
        sent = np.einsum("kam,kamn->kan", g.conj(), u)
        h = np.einsum("kabm,kamn->kabn", Y, u)[..., None] * sent[:, None, :, None, :]
        h = (h + h.transpose(0, 2, 1, 4, 3)) * share
        h = u.conj()[:, :, None] @ h @ u.conj().transpose(0, 1, 3, 2)[:, None]
        normal = np.einsum("kabmi,kabmj->kbij", h.conj(), h, optimize=True)
        normal += (u * share.sum((1, 3))[:, :, None, :]) @ u.conj().transpose(0, 1, 3, 2)
        pull = np.einsum("kabmi,kabm->kbi", h.conj(), Y) - (normal * (members == 0)[:, None]).sum(3)
        beta = (links + 1) / (np.einsum("kbii->k", normal).real / 2)
        both_free = free[:, :, None] & free[:, None, :]
        precision = (normal + alpha[:, None, None, None] * np.eye(size)) * both_free + fixed
        covariance = np.linalg.inv(precision) * both_free
        g = (covariance @ pull[..., None])[..., 0] + (members == 0)
        alpha = real.sum() / ((abs(g) ** 2).sum((1, 2)) - 1 + np.einsum("kbii->k", covariance).real)
        yield g[:, real][:, np.argsort(members[real])]
