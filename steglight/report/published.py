"""Figures from the two papers, for comparison. None of them was measured here."""

# Chang (2020), Table 1: BER, gross SCR and PSNR at 256², for planes 1 to 4.
ALIS_TABLE_1 = {
    "Airplane": [
        (0.3976, 0.1681, 52.88),
        (0.3276, 0.1822, 46.51),
        (0.2341, 0.2011, 40.06),
        (0.1536, 0.2171, 33.70),
    ],
    "Mandrill": [
        (0.4796, 0.1559, 53.21),
        (0.4559, 0.1577, 47.14),
        (0.4161, 0.1648, 40.93),
        (0.3467, 0.1777, 34.58),
    ],
    "Peppers": [
        (0.4148, 0.1632, 53.01),
        (0.3337, 0.1794, 46.58),
        (0.2335, 0.2020, 40.04),
        (0.1338, 0.2229, 33.59),
    ],
}
ALIS_COLUMNS = ("ber", "scr_gross", "psnr")
# The names that those images go by, as files.
ALIS_IMAGES = {
    "airplane": "Airplane", "4.2.05": "Airplane",
    "mandrill": "Mandrill", "baboon": "Mandrill", "4.2.03": "Mandrill",
    "peppers": "Peppers", "4.2.07": "Peppers",
}  # fmt: skip

# Chen, Xing and Liu (2020), Table 3: three single test pairs for each method.
TDHN_COLUMNS = ("changing_rate", "extracting_rate", "ssim", "psnr", "secret_ssim", "secret_psnr")
TDHN_TABLE_3 = {
    "LSB": [
        (7.58, 94.95, 0.89, 32.80, 0.90, 29.28),
        (7.01, 94.58, 0.92, 34.19, 0.87, 29.26),
        (11.14, 92.31, 0.93, 32.45, 0.90, 28.99),
    ],
    "Baluja": [
        (4.06, 95.68, 0.96, 35.47, 0.94, 30.60),
        (2.27, 97.49, 0.98, 39.60, 0.91, 32.05),
        (5.15, 96.85, 0.98, 38.83, 0.97, 34.82),
    ],
    "TDHN": [
        (2.36, 98.04, 0.98, 40.30, 0.98, 37.81),
        (1.37, 98.47, 0.99, 43.18, 0.99, 37.93),
        (2.70, 98.05, 0.99, 42.87, 0.99, 39.74),
    ],
}
