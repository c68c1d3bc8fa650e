"""Gaussian processes for several outputs at the same points, computed side by side.

The kernel is Matérn 5/2 with a length scale for each variable, plus a linear trend, a constant and
noise. Symbols and equation numbers are those of Rasmussen and Williams, Gaussian Processes for
Machine Learning. Every array's first axis is the output.
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from ....numerics.arrays import Flags, Floats
from .encoding import Encoding
from .transforms import Transforms

# After the logarithms of the length scales, θ holds those of the trend's and the noise's variance,
# as shares of the signal's, and then how far the inputs are logarithmic, from 0 to 1.
_TREND, _NOISE, _BLEND = -3, -2, -1
_JITTER = 1e-12  # of the prior variance
_ROUGH = 0.02  # noise, as a share of the standard deviation of an output


class GaussianProcess:
    """An independent model of each output, on a scale that it chooses: see `transform`.

    `is_constraint` has a flag for each output. Each `fit` goes on from the last one's
    hyperparameters, so a few steps are enough when few points are new.
    """

    _F: Floats  # the points' features
    _L_inverse: Floats

    def __init__(self, encoding: Encoding, is_constraint: Flags) -> None:
        self.encoding, self._is_constraint = encoding, is_constraint
        length = math.log(0.14 * math.sqrt(encoding.dim))
        # Each row: the normal prior's mean and deviation, the limits, and Rprop's longest step.
        self._mean, self._deviation, self._low, self._high, self._longest = np.transpose(
            [(length, 0.9, -5.0, 5.0, 0.6)] * encoding.dim
            + [(-1.0, 3.0, -8.0, 14.0, 1.5)]  # the trend
            + [(-9.0, 4.0, -25.0, 1.0, 2.0)]  # the noise
            + [(0.5, 1.0, 0.0, 1.0, 0.3)]  # the blend
        )
        self.theta = np.tile(self._mean, (len(is_constraint), 1))
        self._steps, self._signs = self._longest / 2, np.zeros(self.theta.shape)
        self._membership = encoding.variable[:, None] == np.arange(encoding.dim)

    @property
    def lengths(self) -> Floats:
        """The length scale of each variable, in the unit box."""
        return np.exp(self.theta[:, :_TREND])

    @property
    def noise_std(self) -> Floats:
        return np.sqrt(self._variance * np.exp(self.theta[:, _NOISE]))

    @property
    def is_rough(self) -> bool:
        """Whether some output seems to hold noise."""
        return bool((self.noise_std > _ROUGH).any())

    def fit(self, points: Floats, outputs: Floats, steps: int) -> None:
        """Take so many steps up the likelihood. `outputs` has a row for each point, and whatever
        in it is not finite is left out."""
        Y = np.where(np.isfinite(outputs), outputs, np.nan).T
        self._seen = seen = np.isfinite(Y)
        counts = seen.sum(axis=1).clip(1)
        self._features = self.encoding.features(points)
        transforms = Transforms.candidates(Y, self._is_constraint)
        T = np.where(seen[:, None], transforms.apply(Y), 0.0)
        means = T.sum(axis=2) / counts[:, None]
        T = (T - means[..., None]) * seen[:, None]
        stds = np.sqrt((T**2).sum(axis=2) / counts[:, None])
        stds[stds < 1e-14] = 1.0
        T /= stds[..., None]
        jacobians = np.where(seen[:, None], transforms.log_derivative(Y), 0.0).sum(axis=2)
        jacobians = jacobians / counts[:, None] - np.log(stds)

        rows = np.arange(len(Y))
        for left in range(steps, -1, -1):
            r = self._factorise()
            whitened = T @ self._L_inverse.mT
            variances = (whitened**2).sum(axis=2) / counts[:, None]
            variances[variances == 0] = 1.0  # a constant output, of which nothing is known yet
            chosen = (jacobians - np.log(variances) / 2).argmax(axis=1)
            self._variance = variances[rows, chosen]
            self._alpha = (whitened[rows, chosen, None] @ self._L_inverse)[:, 0]
            if left:
                self._climb(self._likelihood_gradient(r))
        self._transforms = transforms.take(chosen)
        self._shift, self._scale = means[rows, chosen, None], stds[rows, chosen, None]

    def transform(self, outputs: Floats) -> Floats:
        """Outputs, a row for each point, on the scale of the predictions. Their order is kept."""
        return ((self._transforms.apply(outputs.T)[:, 0] - self._shift) / self._scale).T

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean, and the standard deviation without noise, with a row for each point."""
        F = self._blended(*self.encoding.features(points))
        K_star = self._covariance(F, self._F)[0] * self._seen[:, None]
        V = K_star @ self._L_inverse.mT
        shares = self._prior_variance(F) - np.einsum("mij,mij->mi", V, V)
        mean = (K_star @ self._alpha[..., None])[..., 0]
        return mean.T, np.sqrt(self._variance * shares.clip(1e-16).T)

    def bound(self, point: Floats, kappa: Floats) -> tuple[Floats, Floats]:
        """μ + κσ for each output at one point, and its gradient in the numeric variables."""
        plain, to_log = self.encoding.features(point[None])
        f, trend = self._blended(plain, to_log), self._trend[:, 0]
        gaps = (f - self._F) * self._inverse_lengths
        r = np.sqrt(np.einsum("mij,mij->mi", gaps, gaps))
        decay = np.exp(-r) * self._seen
        linear = 1 + trend * (1 + (self._F @ f.mT)[..., 0])
        k = (1 + r + r * r / 3) * decay + linear * self._seen
        v = self._L_inverse @ k[..., None]
        share = (self._prior_variance(f)[:, 0] - (v * v).sum(axis=(1, 2))).clip(0) + 1e-12
        std = np.sqrt(self._variance * share)
        slope = (kappa * std / share)[:, None]
        weights = self._alpha - slope * (v.mT @ self._L_inverse)[:, 0]  # the derivative in k
        gradient = -((weights * (1 + r) * decay / 3)[:, None] @ gaps * self._inverse_lengths)[:, 0]
        gradient += trend * ((weights[:, None] @ self._F)[:, 0] + slope * f[:, 0])
        chain = 1 + self.theta[:, _BLEND, None] * self.encoding.to_log_derivative(point)
        return (k * self._alpha).sum(axis=1) + kappa * std, gradient[:, : chain.shape[1]] * chain

    def believe(self, points: Floats) -> None:
        """Take these points as evaluated, with the values that are predicted for them.

        The mean stays as it is, and the Cholesky factor gains a block of rows.
        """
        F, (m, n) = self._blended(*self.encoding.features(points)), self._seen.shape
        V = (self._covariance(F, self._F)[0] * self._seen[:, None]) @ self._L_inverse.mT
        corner = _inverse_factors(self._with_noise(self._covariance(F, F)[0]) - V @ V.mT)
        L_inverse = np.zeros((m, n + len(points), n + len(points)))
        L_inverse[:, :n, :n], L_inverse[:, n:, n:] = self._L_inverse, corner
        L_inverse[:, n:, :n] = -corner @ (V @ self._L_inverse)
        self._L_inverse, self._F = L_inverse, np.concatenate([self._F, F], axis=1)
        self._alpha = np.concatenate([self._alpha, np.zeros(F.shape[:2])], axis=1)
        self._seen = np.concatenate([self._seen, np.ones(F.shape[:2], bool)], axis=1)

    def _blended(self, plain: Floats, to_log: Floats) -> Floats:
        return plain + self.theta[:, _BLEND, None, None] * to_log

    def _covariance(self, F: Floats, G: Floats) -> tuple[Floats, Floats]:
        """As a share of the signal's variance; and the scaled distances."""
        A, B = F * self._inverse_lengths, G * self._inverse_lengths
        r = -2 * A @ B.mT
        r += (A * A).sum(axis=2)[:, :, None]
        r += (B * B).sum(axis=2)[:, None]
        np.sqrt(np.abs(r, out=r), out=r)
        K = r / 3  # in place, since these are the largest arrays
        K += 1
        K *= r
        K += 1
        K *= np.exp(-r)
        K += (self._trend * F) @ G.mT
        K += 1 + self._trend
        return K, r

    def _prior_variance(self, F: Floats) -> Floats:
        return 2 + self._trend[:, 0] * (1 + (F * F).sum(axis=2))

    def _with_noise(self, K: Floats) -> Floats:
        diagonal = np.einsum("mii->mi", K)
        diagonal += np.exp(self.theta[:, _NOISE, None]) + _JITTER * diagonal
        return K

    def _factorise(self) -> Floats:
        """A point that an output lacks is made independent of the others."""
        self._inverse_lengths = 1 / self.lengths[:, None, self.encoding.variable]
        self._trend = np.exp(self.theta[:, _TREND, None, None])
        self._F = self._blended(*self._features)
        K, r = self._covariance(self._F, self._F)
        if not self._seen.all():
            K = np.where(self._seen[:, None] & self._seen[..., None], K, np.eye(K.shape[1]))
        self._L_inverse = _inverse_factors(self._with_noise(K))
        if not self._seen.all():
            self._L_inverse *= self._seen[:, None]
        return r

    def _likelihood_gradient(self, r: Floats) -> Floats:
        """½·tr(W·∂K/∂θ), with W = ααᵀ/σ² − K⁻¹ (5.9)."""
        alpha, F, Z = self._alpha, self._F, self._F * self._inverse_lengths
        W = alpha[..., None] * (alpha / self._variance[:, None])[:, None]
        W -= self._L_inverse.mT @ self._L_inverse
        G = W * (1 + r) * np.exp(-r)
        by_Z = (G @ Z - G.sum(axis=2)[..., None] * Z) / 3
        by_F = self._trend * (W @ F)  # the trend's part
        return np.column_stack(
            [
                -(by_Z * Z).sum(axis=1) @ self._membership,
                ((by_F * F).sum(axis=(1, 2)) + self._trend[:, 0, 0] * W.sum(axis=(1, 2))) / 2,
                np.exp(self.theta[:, _NOISE]) * np.einsum("mii->m", W) / 2,
                ((by_Z * self._inverse_lengths + by_F) * self._features[1]).sum(axis=(1, 2)),
            ]
        )

    def _climb(self, gradient: Floats) -> None:
        """One step of Rprop, on the posterior."""
        signs = np.sign(gradient - (self.theta - self._mean) / self._deviation**2)
        self._steps = self._steps * np.where(signs * self._signs < 0, 0.5, 1.25)
        self._steps = self._steps.clip(self._longest / 20, self._longest)
        self.theta = (self.theta + self._steps * signs).clip(self._low, self._high)
        self._signs = signs


def _inverse_factors(K: Floats) -> Floats:
    """L⁻¹, where LLᵀ = K. If rounding has left K indefinite, its diagonal is raised."""
    inverses = np.empty(K.shape)
    for inverse, matrix in zip(inverses, K, strict=True):
        (L, failed), jitter = dpotrf(matrix, lower=True), _JITTER
        while failed:
            jitter *= 100
            L, failed = dpotrf(matrix + jitter * np.eye(len(matrix)), lower=True)
        inverse[:] = dtrtri(L, lower=True, overwrite_c=True)[0]
    return inverses
