"""The words that name each tissue.

A term is one word, or several joined by `+` that must all be in a name, in any order. Plurals need no entry.
"""

from __future__ import annotations

from sonosynth.anatomy.tissues import Tissue as T

UNKNOWN = None

Rank = dict[T | None, str]

RANKS: tuple[Rank, ...] = (
    # Things that lie in or near an organ and borrow its name, but for which there is no tissue.
    {
        UNKNOWN: "catheter stent needle implant clip screw wire electrode drain graft prosthesis device marker couch "
        "table foreign margin ablation resection bed roi ptv ctv prv dose box landmark not non no without except minus "
        "excluding outside bleed bleeding hemorrhage haemorrhage hematoma haematoma infiltrate abscess necrosis "
        "edema oedema fossa hilum",
        T.BONE: "hip+implant hip+prosthesis",
        T.HEART: "non+coronary+cusp",
    },
    {
        T.STONE: "stone calculus calculi gallstone calcification nephrolith nephrolithiasis cholelithiasis",
        T.POLYP: "polyp",
        T.THROMBUS: "thrombus thrombi thrombosis clot embolus embolism",
        T.CYST: "cyst pseudocyst cystic+lesion cystic+mass",
    },
    {T.ANEURYSM: "aneurysm aaa"},
    {
        T.TUMOR_HYPOECHOIC: "tumor tumour mass lesion neoplasm cancer carcinoma adenocarcinoma metastasis metastases "
        "nodule hcc rcc gtv adenoma lymphoma sarcoma",
        T.TUMOR_HYPERECHOIC: "hemangioma haemangioma angiomyolipoma",
    },
    {
        T.PORTAL_VEIN: "portal portal+vein portal+vena portal+venous vena+portae splenic+vein splenic+vena "
        "mesenteric+vein mesenteric+vena smv imv",
        T.VEIN: "vein vena venous cava venacava postcava ivc svc azygos liver+vessel hepatic+vessel lung+vessel "
        "coronary+sinus",
        T.ARTERY: "artery arteria arterial celiac coeliac brachiocephalic+trunk pulmonary+trunk carotid sma "
        "pul+annulus pul+start pul+bifurcation pul+sinotubular+junction",
        T.AORTA: "aorta aorta+artery aortic+arch aortic+root aortic+lumen sinotubular+junction",
        T.FLUID: "fluid urine bile ascites effusion csf duct biliary cbd ureter renal+pelvis kidney+pelvis calyx "
        "calyces collecting+system subarachnoid brain+ventricle lateral+ventricle third+ventricle fourth+ventricle "
        "ventricle+horn ventricle+body ventricle+trigone",
        T.GAS: "gas air trachea bronchus bronchi bronchia airway pneumothorax nasopharynx oropharynx hypopharynx "
        "nasal+cavity maxillary+sinus frontal+sinus auditory+canal",
        T.CARTILAGE: "cartilage cartilaginous disc disk intervertebral meniscus",
        T.RENAL_SINUS: "renal+sinus kidney+sinus sinus+fat renal+sinus+fat kidney+sinus+fat",
        T.RENAL_PYRAMID: "pyramid renal+medulla kidney+medulla",
        T.SKIN: "skin dermis",
        T.SUBCUTANEOUS_FAT: "subcutaneous subcutaneous+fat subcutaneous+adipose subcutis intermuscular+fat "
        "intermuscular+adipose intramuscular+fat breast",
        T.VISCERAL_FAT: "fat adipose omentum mesentery abdominal+cavity peritoneal+cavity",
        T.MUSCLE: "muscle musculature diaphragm psoas iliopsoas iliacus autochthon gluteus rectus oblique erector "
        "quadratus latissimus pectoralis serratus transversospinalis transversus multifidus paraspinal intercostal "
        "trapezius deltoid supraspinatus infraspinatus subscapularis coracobrachial coracobrachialis teres triceps "
        "biceps quadriceps sartorius piriformis obturator thigh+compartment sternocleidomastoid scalene platysma "
        "levator prevertebral abdominal+wall masseter temporalis pterygoid digastric constrictor thyrohyoid "
        "sterno+thyroid tongue",
        T.SOFT_TISSUE: "spinal+cord spinal+canal nerve lymph ligament tendon soft+tissue connective+tissue soft+palate",
    },
    {
        T.LIVER: "liver hepar hepatic+parenchyma hepatic+lobe hepatic+segment couinaud caudate+lobe",
        T.SPLEEN: "spleen",
        T.PANCREAS: "pancreas pancreatic",
        T.ADRENAL: "adrenal suprarenal",
        T.KIDNEY: "kidney renal+cortex renal+parenchyma",
        T.GALLBLADDER: "gallbladder gall+bladder",
        T.FLUID: "urinary+bladder bladder",
        T.STOMACH: "stomach stomach+duodenum",
        T.DUODENUM: "duodenum",
        T.SMALL_BOWEL: "small+bowel small+intestine smallbowel jejunum ileum bowel intestine",
        T.COLON: "colon large+bowel large+intestine rectum sigmoid cecum caecum appendix anus colon+ileum feces faeces",
        T.LUNG: "lung pleura",
        T.HEART: "heart myocardium atrium atrial ventricle ventricular pericardium valve cusp annulus",
        T.SOFT_TISSUE: "esophagus oesophagus thyroid parathyroid thymus prostate uterus ovary vagina fallopian "
        "urethra seminal+vesicle brain mediastinum pharynx parotid submandibular eye eyeball brainstem cerebellum "
        "thalamus frontal+lobe parietal+lobe temporal+lobe occipital+lobe insular caudate+nucleus lentiform "
        "internal+capsule central+sulcus septum+pellucidum",
        T.BONE: "bone skeleton vertebra vertebrae vertebral spine rib sternum sacrum coccyx pelvis hip ilium ischium "
        "pubis femur femoral+head humerus scapula clavicle clavicula skull mandible maxilla teeth patella tibia fibula "
        "tarsal metatarsal phalanges ulna radius carpal metacarpal xiphoid manubrium hyoid styloid zygomatic "
        "hard+palate jawbone "
        "tooth incisor canine premolar molar alveolar+canal incisive+canal lingual+canal",
    },
    # Blood with no word on which vessel it is in.
    {T.VEIN: "blood vessel"},
)
"""From specific to general. The first rank with a term in the name decides: "kidney stone" is a stone."""


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


OUTLINES = _word_set("body trunc trunk torso abdomen external patient extremity limb arm forearm")
"""A name made only of these and of `QUALIFIERS` is an outline of the body, or of a part of it."""

QUALIFIERS = _word_set("left right l r upper lower whole entire outline contour surface mask of the and")

LIMBS = _word_set("humerus ulna radius carpal metacarpal hand wrist forearm elbow arm extremity limb triceps brachii")

IGNORED = ("background", "clear label", "thoracic cavity", "face", "head")
"""Whole names of regions that say nothing of what fills them."""

ECHO_WORDS = {"halo": T.TUMOR_WITH_HALO, "hyperechoic": T.TUMOR_HYPERECHOIC, "isoechoic": T.TUMOR_ISOECHOIC}
ECHO_WORDS |= {"hypoechoic": T.TUMOR_HYPOECHOIC}
