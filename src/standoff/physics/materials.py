"""Air and the detonation products, in SI units."""

import math
from dataclasses import dataclass

AIR_PRESSURE = 101_325.0
AIR_DENSITY = 1.225
AIR_GAMMA = 1.4
AIR_SOUND_SPEED = math.sqrt(AIR_GAMMA * AIR_PRESSURE / AIR_DENSITY)


@dataclass(frozen=True)
class Jwl:
    """Jones-Wilkins-Lee products: p = sum of K (1 - omega / (R V)) exp(-R V), plus omega rho e."""

    a: float
    b: float
    r1: float
    r2: float
    omega: float
    energy_j_m3: float
    density: float

    def compute_charge_radius(self, mass_kg: float) -> float:
        """Return the radius of a sphere of this mass."""
        return (3 * mass_kg / (4 * math.pi * self.density)) ** (1 / 3)


MATERIALS = {
    # Dobratz and Crawford.
    "tnt": Jwl(371.2e9, 3.231e9, 4.15, 0.95, 0.30, 7.0e9, 1630.0),
    "paper": Jwl(609.77e9, 12.95e9, 4.5, 0.9, 0.25, 9.0e9, 1630.0),
}


@dataclass(frozen=True)
class Afterburn:
    """Energy per kg that the products release at a steady rate, from detonation until a scaled time."""

    energy_j_kg: float
    scaled_duration_s: float

    def compute_duration_s(self, free_air_mass_kg: float) -> float:
        """Over ground, pass `compute_free_air_mass`."""
        return self.scaled_duration_s * free_air_mass_kg ** (1 / 3)


def compute_free_air_mass(mass_kg: float, height_m: float) -> float:
    """Return the free-air mass with an equivalent fireball over rigid ground: 1 to 2 times `mass_kg`."""
    return mass_kg * (1 + math.exp(-((height_m / (0.7 * mass_kg ** (1 / 3))) ** 2)))


# Both constants are fitted to Kingery-Bulmash free-air peaks and impulses.
AFTERBURN = Afterburn(energy_j_kg=2.3e6, scaled_duration_s=1.3e-3)
