"""How each metric is titled and rounded."""

METRICS = {
    "scr": ("SCR, net (bpp)", 4),
    "scr_gross": ("SCR, gross (bpp)", 4),
    "ber": ("BER", 4),
    "dcr": ("DCR (%)", 2),
    "psnr": ("Stego PSNR (dB)", 2),
    "ssim": ("Stego SSIM", 4),
    "recovered": ("Recovered", 3),
    "secret_psnr": ("Secret PSNR (dB)", 2),
    "secret_ssim": ("Secret SSIM", 4),
    "changing_rate": ("Changing rate (%)", 2),
    "extracting_rate": ("Extracting rate (%)", 2),
    "secret_exact": ("Secrets exact", 3),
    "leakage": ("Leakage", 3),
    "luma_psnr": ("Stego PSNR, luma only (dB)", 2),
    "secret_luma_psnr": ("Secret PSNR, luma only (dB)", 2),
    "relative_capacity": ("Relative capacity", 2),
    "fits": ("Fits", 3),
    "regular": ("Regular blocks", 0),
    "singular": ("Singular blocks", 0),
    "unusable": ("Unusable blocks", 0),
}
# The validation curves of the report and of the dashboard, for each task.
CURVES = {
    "reversible": ("ber", "dcr", "scr", "psnr", "ssim"),
    "hiding": ("psnr", "secret_psnr", "ssim", "secret_ssim", "leakage"),
}
PICTURES = {
    "cover": "Cover",
    "reference": "Reference",
    "secret": "Secret",
    "stego": "Stego",
    "extracted": "Extracted",
    "real_plane": "Real plane",
    "synthetic_plane": "Synthetic plane",
    "rs_map": "RS map",
    "residual_x1": "Residual ×1",
    "residual_x5": "Residual ×5",
    "residual_x20": "Residual ×20",
}


def title_of(metric: str) -> str:
    return METRICS[metric][0] if metric in METRICS else metric


def digits_of(metric: str) -> int:
    return METRICS[metric][1] if metric in METRICS else 4


def format_value(metric: str, value: float) -> str:
    return f"{value:.{digits_of(metric)}f}"
