SMALL = """\
[filter]
driver = "d30x0"
port = "simulated"

[camera]
driver = "sensicam"
simulated = true

[simulator]
sensor_shape = [40, 48]
"""
SUPPLY = '[lamp]\ndriver = "scpi"\nport = "simulated"\n'
REAL = """\
version = 1
[filter]
driver = "d30x0"
port = "COM3"
voltage_table = "tables/new.csv"
settling_s = 0.25
interpolate = true

[camera]
driver = "sensicam"

[sweep]
bands_nm = [500, 600]
"""
VOLTAGES = "wavelength_nm,v1,v2,v3,v4\n500,1.5,2.25,,\n600,1.75,3,,\n"
