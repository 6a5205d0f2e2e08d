"""Simulate coupons.csv, the tutorial's file. Staff gave coupons mostly to customers who had been away for long.

A coupon costs 6, and brings back 16 if its customer has been away for over 30 days. It does nothing for the others.
"""

from pathlib import Path

import numpy as np
import pandas as pd

COST, RECOVERED, LAPSED = 6, 16, 30


def customers(count, rng):
    away, orders = rng.gamma(3, 10, count).round(), rng.poisson(4, count)
    region = rng.choice(["north", "south", "west"], count)
    coupon = rng.random(count) < 1 / (1 + np.exp(-(away - 40) / 25 + (orders - 4) / 8))
    usual = 50 - 0.4 * away + 3 * orders + 4 * (region == "west") + rng.normal(0, 12, count)
    margin = usual + coupon * (RECOVERED * (away > LAPSED) - COST)
    columns = {"days_away": away.astype(int), "orders": orders, "region": region, "coupon": coupon * 1}
    return pd.DataFrame(columns).assign(margin=margin.round(2))


if __name__ == "__main__":
    customers(3000, np.random.default_rng(0)).to_csv(Path(__file__).with_name("coupons.csv"), index=False)
