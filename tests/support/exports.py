"""A DICOM export as a scanner writes it to a disc."""

import io
from collections import Counter

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid


def dicom_file(sop_class, *, header=True, syntax=uid.ExplicitVRLittleEndian):
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = syntax
    data.SpecificCharacterSet = "ISO_IR 100"
    data.SOPClassUID, data.SOPInstanceUID = sop_class, "1.2.3"
    if "Image" in sop_class.name:
        samples = np.arange(4096, dtype=np.uint16).reshape(64, 64)
        data.set_pixel_data(samples, "MONOCHROME2", 12, generate_instance_uid=False)
    if not header:
        del data.file_meta
    stream = io.BytesIO()
    data.save_as(stream, enforce_file_format=header, implicit_vr=syntax.is_implicit_VR)
    return stream.getvalue()


EXPORTED = ["1.2.840.99.dcm30", "IM_0001", "a.IMA", "b.img", "c.dic", "d.dcm", "i1234.MRDC.7"]
EXPORT = dict.fromkeys(EXPORTED, dicom_file(uid.CTImageStorage)) | {
    "DICOMDIR": dicom_file(uid.MediaStorageDirectoryStorage),
    "SR_0001": dicom_file(uid.ComprehensiveSRStorage),
    "dose.dcm": dicom_file(uid.XRayRadiationDoseSRStorage),
    "letter.dcm": dicom_file(uid.EncapsulatedPDFStorage),
    "old.ima": dicom_file(uid.RTPlanStorage, header=False, syntax=uid.ImplicitVRLittleEndian),
    "patients.txt": b"P1 3\nP2 0\n",
    "viewer.bin": b"MZ" + bytes(2000),
}
SKIPPED = Counter({"DICOMDIR": 1, "DICOM with no image": 4, ".txt": 1, ".bin": 1})
