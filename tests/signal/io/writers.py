"""Small files in each format, from (12, sample) millivolts at 500 Hz. All hold a woman of 52 named SECRET."""

import base64
import datetime

import edfio
import numpy as np
import pydicom

from heartage_signal.leads import INDEPENDENT_ROWS, STANDARD_LEADS
from tests.helpers import write_wfdb

SECRET = "Zelda"


def counts(mv):
    return np.round(mv * 1000).astype("<i2")


def wfdb(path, mv):
    write_wfdb(path.with_suffix(""), mv, comments=[f"# name: {SECRET}", "# age: 52", "# sex: F"])


def edf(path, mv):
    file, signal, top = (
        (edfio.Bdf, edfio.BdfSignal, 8e3) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal, 4e3)
    )
    signals = [
        signal(
            1000 * row.astype(float),
            500,
            label=f"ECG {lead}",
            physical_dimension="uV",
            physical_range=(-3e3, top),
            prefiltering="HP:0.05Hz LP:150Hz",
        )
        for lead, row in zip(STANDARD_LEADS, mv, strict=True)
    ]
    signals.append(
        signal(np.zeros(mv.shape[1] // 50), 10, label="Resp", physical_dimension="?", physical_range=(-1, 1))
    )
    patient = edfio.Patient(name=SECRET, sex="F", birthdate=datetime.date(1967, 6, 2))
    file(
        signals, patient=patient, recording=edfio.Recording(startdate=datetime.date(2020, 6, 1)), annotations=[]
    ).write(path)


def dicom(path, mv):
    def item(**fields):
        dataset = pydicom.Dataset()
        dataset.update(fields)
        return dataset

    channels = [
        item(
            ChannelSourceSequence=[item(CodeValue=f"2:{code}", CodeMeaning="Ableitung")],
            ChannelSensitivity=2,
            ChannelSensitivityCorrectionFactor=0.5,
            ChannelBaseline=100,
            FilterHighFrequency=150,
            ChannelSensitivityUnitsSequence=[item(CodeValue="uV")],
        )
        for code in (1, 2, 61, 62, 63, 64, 3, 4, 5, 6, 7, 8)
    ]
    groups = [
        item(
            WaveformOriginality=kind,
            NumberOfWaveformChannels=12,
            NumberOfWaveformSamples=len(data),
            SamplingFrequency=500,
            WaveformBitsAllocated=16,
            WaveformSampleInterpretation="SS",
            ChannelDefinitionSequence=channels,
        )
        for kind, data in (("DERIVED", range(600)), ("ORIGINAL", range(mv.shape[1] + 40)))
    ]
    padded = np.pad(counts(mv) - 100, ((0, 0), (0, 40))).T
    for group, data in zip(groups, (padded[:600], padded), strict=True):
        group.add_new("WaveformData", "OW", data.tobytes())
        group.add_new("WaveformPaddingValue", "OW", b"\0\0")
    dataset = item(
        SOPClassUID=pydicom.uid.TwelveLeadECGWaveformStorage,
        SOPInstanceUID="1.2.3",
        PatientName=SECRET,
        PatientSex="F",
        PatientBirthDate="19670602",
        AcquisitionDateTime="20200601120000",
        WaveformSequence=groups,
    )
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    dataset.save_as(path, enforce_file_format=True)


def muse(path, mv):
    def waveform(kind, data):
        leads = "".join(
            f"<LeadData><LeadSampleCountTotal>{data.shape[1]}</LeadSampleCountTotal><LeadID>{STANDARD_LEADS[row]}</LeadID>"
            "<LeadAmplitudeUnitsPerBit>1,0</LeadAmplitudeUnitsPerBit><LeadAmplitudeUnits>MICROVOLTS</LeadAmplitudeUnits>"
            f"<WaveFormData>{base64.encodebytes(data[row].tobytes()).decode()}</WaveFormData></LeadData>"
            for row in INDEPENDENT_ROWS
        )
        settings = "<SampleBase>500</SampleBase><LowPassFilter>150</LowPassFilter>"
        return f"<Waveform><WaveformType>{kind}</WaveformType>{settings}{leads}</Waveform>"

    path.write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE RestingECG SYSTEM "restecg.dtd"><RestingECG>'
        f"<PatientDemographics><PatientLastName>{SECRET}</PatientLastName><DateofBirth>06-02-1967</DateofBirth><Gender>FEMALE</Gender>"
        "</PatientDemographics><TestDemographics><AcquisitionDate>06-01-2020</AcquisitionDate></TestDemographics>"
        f"{waveform('Median', counts(mv)[:, :600])}{waveform('Rhythm', counts(mv))}</RestingECG>"
    )


def philips(path, mv):
    def chunk(row):
        """XLI: second differences as high and low bytes, each its own 10-bit LZW code."""
        row = row.astype(int)
        errors = 2 * row[1:-1] - row[:-2] - row[2:]
        values = np.concatenate([row[:2], errors[1:] + 64, [64]]).astype(">i2")
        codes = "".join(f"{byte:010b}" for byte in values.view(np.uint8).reshape(-1, 2).T.ravel()) + "1" * 10
        packed = np.packbits(np.array(list(codes), np.uint8)).tobytes()
        return len(packed).to_bytes(4, "little") + b"\1\0" + int(errors[0]).to_bytes(2, "little", signed=True) + packed

    stored = np.hstack([counts(mv), np.tile(np.repeat([0, 1000, 0], [50, 100, 50]), (12, 1))])
    one, two, three, right, left, foot = stored[:6].copy()
    stored[2:6] = two - one - three, -right - (one + two) // 2, (one - three) // 2 - left, (two + three) // 2 - foot
    path.write_text(
        '<restingecgdata xmlns="http://www3.medical.philips.com"><documentinfo><documenttype>PhilipsECG</documenttype>'
        '<documentversion>1.04</documentversion></documentinfo><dataacquisition date="2020-06-01">'
        "<signalcharacteristics>"
        "<samplingrate>500</samplingrate><resolution>1</resolution><lowpass>150</lowpass></signalcharacteristics></dataacquisition>"
        f"<patient><generalpatientdata><name>{SECRET}</name><age><dateofbirth>1967-06-02</dateofbirth></age><sex>Female</sex>"
        f'</generalpatientdata></patient><parsedwaveforms dataencoding="Base64" compression="XLI" numberofleads="12" '
        f'leadlabels="{" ".join(STANDARD_LEADS)}" durationperchannel="{2 * stored.shape[1]}">'
        f"{base64.b64encode(b''.join(map(chunk, stored))).decode()}</parsedwaveforms></restingecgdata>",
        encoding="utf-16",
    )


def aecg(path, mv):
    leads = "".join(
        f'<component><sequence><code code="MDC_ECG_LEAD_{lead.upper()}"/><value><origin value="0.1" unit="mV"/>'
        f'<scale value="1" unit="uV"/><digits>{" ".join(map(str, row - 100))}</digits></value></sequence></component>'
        for lead, row in zip(STANDARD_LEADS, counts(mv), strict=True)
    )
    path.write_text(
        f'<AnnotatedECG xmlns="urn:hl7-org:v3"><effectiveTime><center value="20200601120000"/></effectiveTime>'
        f"<name>{SECRET}</name>"
        '<administrativeGenderCode code="F"/><birthTime value="19670602"/><component><series><code code="RHYTHM"/>'
        '<controlVariable><code code="MDC_ECG_CTL_VBL_ATTR_FILTER_LOW_PASS"/><controlVariable>'
        '<code code="MDC_ECG_CTL_VBL_ATTR_FILTER_CUTOFF_FREQ"/><value value="150"/></controlVariable></controlVariable>'
        '<component><sequenceSet><component><sequence><code code="TIME_ABSOLUTE"/>'
        '<value><increment value="2" unit="ms"/></value>'
        f"</sequence></component>{leads}</sequenceSet></component></series></component></AnnotatedECG>"
    )


def csv(path, mv):
    rows = [",".join(f"{value:.3f}" for value in (sample / 500, *row)) for sample, row in enumerate(mv.T)]
    path.write_text("\n".join([f"Patient: {SECRET}", ",".join(["time", *STANDARD_LEADS]), *rows, ""]))


WRITERS = {
    "r.hea": wfdb,
    "r.edf": edf,
    "r.bdf": edf,
    "r.dcm": dicom,
    "1.2.840.7": dicom,
    "muse.xml": muse,
    "philips.XML": philips,
    "aecg.xml": aecg,
    "r.csv": csv,
}
