"""What the public data sets' authors publish apart from the downloads."""

ATTRIBUTE_NAMES = {
    "IV": "Illumination variation",
    "SV": "Scale variation",
    "OCC": "Occlusion",
    "DEF": "Deformation",
    "MB": "Motion blur",
    "FM": "Fast motion",
    "IPR": "In-plane rotation",
    "OPR": "Out-of-plane rotation",
    "OV": "Out of view",
    "BC": "Background clutter",
    "LR": "Low resolution",
    "ARC": "Aspect ratio change",
    "FOC": "Full occlusion",
    "POC": "Partial occlusion",
    "VC": "Viewpoint change",
    "CM": "Camera motion",
    "SOB": "Similar object",
}

# UAV123 (Mueller, Smith and Ghanem): the order of the flags in anno/*/att/NAME.txt.
UAV_ATTRIBUTES = ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB")

# The image, counted from 1 at 30 frames a second, on which NAME_2, NAME_3, ... start.
UAV_LATER_STARTS = {
    "bird1": (775, 1573),
    "car1": (751, 1627),
    "car6": (487, 1807, 2953, 3925),
    "car8": (1357,),
    "car16": (415,),
    "group1": (1333, 2515, 3925),
    "group2": (907, 1771),
    "group3": (1567, 2827, 4369),
    "person2": (1189,),
    "person4": (1501,),
    "person5": (877,),
    "person7": (1249,),
    "person8": (1075,),
    "person12": (601,),
    "person14": (847, 1813),
    "person17": (1501,),
    "person19": (1243, 2791),
    "truck4": (577,),
    "uav1": (1555, 2473),
}

# OTB-100 (Wu, Lim and Yang): the images, counted from 1, that the boxes belong to.
OTB_ANNOTATED_IMAGES = {
    "David": (300, 770),
    "Diving": (1, 215),
    "Football1": (1, 74),
    "Freeman3": (1, 460),
    "Freeman4": (1, 283),
}

# Frames that the benchmark passes over before it starts a tracker, and out of how many.
OTB_SKIPPED_FRAMES = {"Tiger1": (5, 354)}

_OTB_CLIPS_WITH = {
    "IV": """
        Basketball Box Car1 Car2 Car24 Car4 CarDark Coke Crowds David Doll FaceOcc2 Fish Human2
        Human4 Human7 Human8 Human9 Ironman KiteSurf Lemming Liquor Man Matrix Mhyang
        MotorRolling Shaking Singer1 Singer2 Skating1 Skiing Soccer Sylvester Tiger1 Tiger2
        Trans Trellis Woman
    """,
    "SV": """
        Biker BlurBody BlurCar2 BlurOwl Board Box Boy Car1 Car2 Car24 Car4 CarScale ClifBar
        Couple Crossing Dancer David Diving Dog Dog1 Doll DragonBaby Dudek FleetFace Freeman1
        Freeman3 Freeman4 Girl Girl2 Gym Human2 Human3 Human4 Human5 Human6 Human7 Human8 Human9
        Ironman Jump Lemming Liquor Matrix MotorRolling Panda RedTeam Rubik Shaking Singer1
        Skater Skater2 Skating1 Skating2 Skiing Soccer Surfer Toy Trans Trellis Twinnings Vase
        Walking Walking2 Woman
    """,
    "OCC": """
        Basketball Biker Bird2 Bolt Box CarScale ClifBar Coke Coupon David David3 Doll
        DragonBaby Dudek FaceOcc1 FaceOcc2 Football Freeman4 Girl Girl2 Human3 Human4 Human5
        Human6 Human7 Ironman Jogging Jump KiteSurf Lemming Liquor Matrix Panda RedTeam Rubik
        Singer1 Skating1 Skating2 Soccer Subway Suv Tiger1 Tiger2 Trans Walking Walking2 Woman
    """,
    "DEF": """
        Basketball Bird1 Bird2 BlurBody Bolt Bolt2 Couple Crossing Crowds Dancer Dancer2 David
        David3 Diving Dog Dudek FleetFace Girl2 Gym Human3 Human4 Human5 Human6 Human7 Human8
        Human9 Jogging Jump Mhyang Panda Singer2 Skater Skater2 Skating1 Skating2 Skiing Subway
        Tiger1 Tiger2 Trans Walking Woman
    """,
    "MB": """
        Biker BlurBody BlurCar1 BlurCar2 BlurCar3 BlurCar4 BlurFace BlurOwl Board Box Boy Car1
        Car2 ClifBar David Deer DragonBaby FleetFace Girl2 Human2 Human7 Human9 Ironman Jump
        Jumping Liquor MotorRolling Soccer Tiger1 Tiger2 Woman
    """,
    "FM": """
        Biker Bird1 Bird2 BlurBody BlurCar1 BlurCar2 BlurCar3 BlurCar4 BlurFace BlurOwl Board
        Boy Car1 Car2 CarScale ClifBar Coke Couple Crossing Deer DragonBaby Dudek FleetFace
        Human6 Human7 Human9 Ironman Jump Jumping Lemming Liquor Matrix MotorRolling Skater2
        Skating2 Soccer Surfer Tiger1 Tiger2 Toy Vase Woman
    """,
    "IPR": """
        Bird2 BlurBody BlurFace BlurOwl Bolt Box Boy CarScale ClifBar Coke Dancer David David2
        Deer Diving Dog1 Doll DragonBaby Dudek FaceOcc2 FleetFace Football Football1 Freeman1
        Freeman3 Freeman4 Girl Gym Ironman Jump KiteSurf Matrix MotorRolling MountainBike Panda
        RedTeam Rubik Shaking Singer2 Skater Skater2 Skiing Soccer Surfer Suv Sylvester Tiger1
        Tiger2 Toy Trellis Vase
    """,
    "OPR": """
        Basketball Biker Bird2 Board Bolt Box Boy CarScale Coke Couple Crossing Dancer David
        David2 David3 Dog Dog1 Doll DragonBaby Dudek FaceOcc2 FleetFace Football Football1
        Freeman1 Freeman3 Freeman4 Girl Girl2 Gym Human2 Human3 Human6 Ironman Jogging Jump
        KiteSurf Lemming Liquor Matrix Mhyang MountainBike Panda RedTeam Rubik Shaking Singer1
        Singer2 Skater Skater2 Skating1 Skating2 Skiing Soccer Surfer Sylvester Tiger1 Tiger2
        Toy Trellis Twinnings Woman
    """,
    "OV": """
        Biker Bird1 Board Box ClifBar DragonBaby Dudek Human6 Ironman Lemming Liquor Panda Suv
        Tiger2
    """,
    "BC": """
        Basketball Board Bolt2 Box Car1 Car2 Car24 CarDark ClifBar Coke Couple Coupon Crossing
        Crowds David3 Deer Dudek Football Football1 Human3 Ironman Liquor Matrix Mhyang
        MotorRolling MountainBike Shaking Singer2 Skating1 Soccer Subway Trellis
    """,
    "LR": """
        Biker Box Car1 Deer Ironman MotorRolling Panda RedTeam Surfer Walking2
    """,
}


def otb_attributes(name: str) -> tuple[str, ...]:
    return tuple(code for code, names in _OTB_CLIPS_WITH.items() if name in names.split())
