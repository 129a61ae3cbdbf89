"""Write the tutorial's two tables, users.csv and follows.csv, into the current folder.

The users are made up. They follow others in their own circle of friends, and each circle has a
mood that no column records. Whether a user churns depends on that mood and on the user's own row.
"""

import numpy as np
import pandas as pd

USERS = 5000
CIRCLE = 25  # users in a circle of friends
FOLLOWS = 20_000

random = np.random.default_rng(0)
ids = np.array([f"u{number}" for number in range(USERS)])
mood = random.normal(size=USERS // CIRCLE).repeat(CIRCLE)

age = random.integers(18, 70, USERS)
plan = random.choice(["free", "basic", "pro"], USERS)
logins = random.poisson(np.exp(1.5 + 0.3 * mood + random.normal(0, 0.6, USERS)))
risk = -1.5 * mood - 0.05 * (age - 44) + 1.5 * (plan == "free") - 0.8
churned = np.where(risk + random.normal(0, 0.7, USERS) > 0, "yes", "no")
churned[random.random(USERS) < 0.1] = ""  # not known yet

source = random.integers(USERS, size=FOLLOWS)
friend = source // CIRCLE * CIRCLE + random.integers(CIRCLE, size=FOLLOWS)
stranger = random.integers(USERS, size=FOLLOWS)
target = np.where(random.random(FOLLOWS) < 0.9, friend, stranger)

users = {"user": ids, "age": age, "plan": plan, "logins": logins, "churned": churned}
pd.DataFrame(users).to_csv("users.csv", index=False)
pd.DataFrame({"from": ids[source], "to": ids[target]}).to_csv("follows.csv", index=False)
