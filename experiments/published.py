"""Figures from the two papers, to print beside ours."""

from typing import NamedTuple

# Pezeshki, Marinescu, Ihler and Dechter, "Exploring UFO's", Tables 1 and 2: the instance, AOBB-UFO's log10 value,
# and the seconds until it ended.
_AOBB_UFO = """
75-17-5.Q0.5.I4 -7.7 18; 75-19-5.Q0.5.I2 -10.1 16; 75-22-5.Q0.5.I2 -12.8 38; 75-23-5.Q0.5.I3 -13.7 18;
75-26-5.Q0.5.I4 -19 31; 90-22-5.Q0.5.I4 -6.4 39; 90-24-5.Q0.5.I2 -5.8 27; 90-25-5.Q0.5.I2 -7.9 21;
90-26-5.Q0.5.I1 -8.8 27; 90-30-5.Q0.5.I1 -11 36; 90-34-5.Q0.5.I2 -12.7 30; 90-38-5.Q0.5.I4 -17.1 45;
90-42-5.Q0.5.I4 -17.3 41; 90-46-5.Q0.5.I4 -26 46; 90-50-5.Q0.5.I3 -26.3 201; bw_p24_16 - 3683; bw_p24_20 - 3705;
bw_p34_15 - 3659; bw_p34_20 - 3708; bw_p44_15 - 4114; bw_p44_19 - 4429; bw_p54_10 -1 911; bw_p54_16 - -;
comm_p01_16 - 3867; comm_p01_20 - 4054; Grids_20 - 3664; Grids_21 - 3651; Grids_22 - 3653; Grids_23 - 3640;
Grids_24 - 3641; Grids_25 - 3671; Grids_26 - 3659; Grids_27 - 3638; Grids_28 - 3690; Grids_29 - 3684;
ImageAlignment_11 -1005.8 109; ImageAlignment_12 -436.7 5; ImageAlignment_13 -3081.4 128; ImageAlignment_14 -1632 13;
ImageAlignment_15 -1339.5 415; ObjectDetection_13 -528.6 3606; ObjectDetection_14 236.6 3631;
ObjectDetection_15 -404 3637; ObjectDetection_16 -471 3606; ObjectDetection_17 -335.9 3630;
or_chain_11.fg.Q0.5.I3 -22.9 31; or_chain_16.fg.Q0.5.I3 -38.1 99; or_chain_22.fg.Q0.5.I3 -15.3 29;
or_chain_24.fg.Q0.5.I3 -24.4 32; or_chain_25.fg.Q0.5.I3 -16.8 30; or_chain_32.fg.Q0.5.I3 - 3632;
or_chain_36.fg.Q0.5.I3 -15.3 30; or_chain_39.fg.Q0.5.I3 -22.9 96; or_chain_40.fg.Q0.5.I3 -15.1 16;
or_chain_41.fg.Q0.5.I3 -27 3645; or_chain_43.fg.Q0.5.I3 -30.5 44; or_chain_6.fg.Q0.5.I3 -41.2 3711;
or_chain_60.fg.Q0.5.I3 -42.8 3737; or_chain_63.fg.Q0.5.I3 -10.8 26; or_chain_8.fg.Q0.5.I3 -12.2 24;
pedigree1.Q0.5.I3 -35.2 3641; pedigree13.Q0.5.I1 -63.1 3624; pedigree18.Q0.5.I1 - 3639; pedigree19.Q0.5.I4 -97.5 3625;
pedigree20.Q0.5.I2 - 3615; pedigree25.Q0.5.I2 -148.7 3702; pedigree30.Q0.5.I2 - 3631; pedigree31.Q0.5.I2 - 3616;
pedigree33.Q0.5.I2 - 3629; pedigree38.Q0.5.I2 -94.2 3622; pedigree41.Q0.5.I2 -117 3621; pedigree44.Q0.5.I4 -89.3 3628;
pedigree50.Q0.5.I1 -51.5 3677; pedigree7.Q0.5.I2 -103.8 3628; pedigree9.Q0.5.I3 -123.9 3627; pomdp10-12_7_3_8_4 - -;
pomdp6-12_6_2_6_3 0.9 3664; pomdp7-20_10_2_10_3 - -; pomdp8-14_9_3_12_4 - -; pomdp9-14_8_3_10_4 - -;
ProteinFolding_11 1926.6 22; ProteinFolding_12 -1586.4 13; ProteinFolding_13 -143.3 25; ProteinFolding_14 -331.7 13;
ProteinFolding_15 -51.6 10; Segmentation_11 -152.1 135; Segmentation_12 -36.7 3; Segmentation_13 -28.9 4;
Segmentation_14 -40.2 3; Segmentation_15 -182.9 336; Segmentation_16 -42.5 3; Segmentation_17 -184.1 23;
Segmentation_18 -44.8 3; Segmentation_19 -32.6 3; Segmentation_20 -138.1 3200; wcsp_14 1.5 75; wcsp_15 -162 3610;
wcsp_16 - 3609; wcsp_17 - 3612; wcsp_18 1.1 80
"""
AOBB_UFO = {name: figures for name, *figures in map(str.split, _AOBB_UFO.split(";"))}


class Family(NamedTuple):
    pattern: str  # of its files' names
    daoopt: str  # geometric mean seconds
    gurobi: str
    wins: str  # of daoopt
    states: range = range(2**31)  # of the largest variable


# Lee, Lam and Dechter, "Benchmark on DAOOPT and GUROBI with the PASCAL2 Inference Challenge Problems", Table 3.
# Its three groups of weighted CSPs are one here, as the files' names do not tell them apart.
FAMILIES = {
    "Bayesian grids": Family(r"^(50|75|90)-\d+-", "51.01", "1.35", "0/32"),
    "Pedigrees": Family(r"^pedigree", "181.41", "9.66", "0/22"),
    "Ising grids, 20": Family(r"^grid20x20", "14.28", "7.21", "0/5"),
    "Ising grids, 40": Family(r"^grid40x40", "212.10", "78.22", "0/8"),
    "Ising grids, 80": Family(r"^grid80x80", "over 5400", "1661", "0/8"),
    "Segmentation, 2": Family(r"^Segmentation|^\d+_\d+_s\.", "7.12", "0.26", "0/50", range(3)),
    "Segmentation, 21": Family(r"^Segmentation|^\d+_\d+_s\.", "55.33", "11.23", "0/50"),
    "Promedas": Family(r"^or_chain", "40.57", "0.16", "0/68"),
    "Weighted CSPs": Family(r"wcsp", "18.91 to 729", "47.31 to 5386", "15/18"),
    "Proteins": Family(r"^pdb", "1004", "79, one solved", "6/7"),
    "Deep belief networks": Family(r"^rus", "342.35", "out of memory", "60/60"),
}
